# Writes the man page of PROGRAM, at VERSION, to OUTPUT.gz. Its section on each command is that
# command's --help, so the two cannot differ.

function(help_of result)
    execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE text
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

help_of(overview)
string(REGEX MATCH "\nCommands:(\n  [^\n]+)+" overview "${overview}")
string(REGEX MATCHALL "\n  [a-z]+" commands "${overview}")
list(TRANSFORM commands STRIP)

set(COMMANDS "")
foreach(command IN LISTS commands)
    help_of(text ${command})
    # roff would turn these into typographic characters, which a shell does not take.
    string(REPLACE "\\" "\\e" text "${text}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REPLACE "'" "\\(aq" text "${text}")
    string(REPLACE "`" "\\(ga" text "${text}")
    string(REPLACE "~" "\\(ti" text "${text}")
    string(REPLACE "^" "\\(ha" text "${text}")
    string(REPLACE "\n." "\n\\&." text "${text}")
    string(APPEND COMMANDS ".SS ${command}\n.nf\n${text}\n.fi\n")
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/profstore.1.in ${OUTPUT} @ONLY)
execute_process(COMMAND gzip --best --force --no-name ${OUTPUT} COMMAND_ERROR_IS_FATAL ANY)
