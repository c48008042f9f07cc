# CPack runs this on the staged files. Their folders have taken the builder's umask, which may shut
# every other user out.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
