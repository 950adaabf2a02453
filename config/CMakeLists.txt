profstore_library(config FOLDERS base PACKAGES inih)
