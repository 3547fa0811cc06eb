name: quickstart
description: An image, a Heat stack, a container and a VM that feed each other
runtime:
  name: nodejs
  options:
    tsconfig: tsconfig.json
main: examples/quickstart/index.ts
