# shellcheck shell=bash
if has_only_software_devices; then
  policy '{backends: [vulkan, opencl, cpu], devices: {allow_software: true, exclude: [opencl]}}'
  example command
else
  skip "its devices are not this machine's" command
fi
