profstore_library(model FOLDERS base LIBRARIES iberty)
