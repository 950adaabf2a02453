profstore_library(model FOLDERS base)
