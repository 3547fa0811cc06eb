name: salt-cluster
description: The VMs of a salt-formula-salt pillar, managed by Pulumi
runtime: nodejs
