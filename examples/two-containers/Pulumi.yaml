name: two-containers
description: WordPress and its database in Zun, behind a floating IP
runtime: nodejs
config:
  databasePassword:
    description: The password with which WordPress reaches its database
    type: string
    secret: true
  network:
    description: The network that both containers join
    default: private
  externalNetwork:
    description: The network that the floating IP comes from
    default: public
