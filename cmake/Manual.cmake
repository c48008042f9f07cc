# Installs the command's man page and shell completion.
function(gpubridge_install_manual share_folder man_folder)
  install(FILES ${PROJECT_BINARY_DIR}/man/man1/gpubridge.1 DESTINATION ${man_folder}/man1)
  install(FILES src/cli/completion/gpubridge.bash RENAME gpubridge
    DESTINATION ${share_folder}/bash-completion/completions)
  install(FILES src/cli/completion/gpubridge.zsh RENAME _gpubridge
    DESTINATION ${share_folder}/zsh/site-functions)
  # Under /usr, Debian's zsh looks only here.
  install(FILES src/cli/completion/gpubridge.zsh RENAME _gpubridge
    DESTINATION ${share_folder}/zsh/vendor-completions)
  install(FILES src/cli/completion/gpubridge.fish
    DESTINATION ${share_folder}/fish/vendor_completions.d)
endfunction()
