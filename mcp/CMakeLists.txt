profstore_library(mcp FOLDERS net query)
