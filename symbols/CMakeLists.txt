profstore_library(symbols FOLDERS storage
                  PACKAGES gnutls libcurl libdeflate libdw libelf liblzma libzstd LIBRARIES iberty)
