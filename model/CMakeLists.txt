profstore_library(model FOLDERS base PACKAGES nettle)
