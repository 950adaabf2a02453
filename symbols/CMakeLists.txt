profstore_library(symbols FOLDERS config storage
                  PACKAGES gnutls libcurl libdeflate libdw libelf liblzma libzstd LIBRARIES iberty)
