profstore_library(base PACKAGES yajl LIBRARIES unistring m Threads::Threads)
