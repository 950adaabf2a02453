profstore_library(symbols FOLDERS config net storage
                  PACKAGES gnutls libdeflate libdw libelf libgit2 liblzma libzstd)
