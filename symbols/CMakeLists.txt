profstore_library(symbols FOLDERS config net storage
                  PACKAGES gnutls libdeflate libdw libelf liblzma libzstd)
