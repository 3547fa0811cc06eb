name: quickstart
description: An image, a Heat stack, a container and a VM that feed each other
runtime: nodejs
