name: two-containers
description: WordPress and its database in Zun, behind a floating IP
runtime: nodejs
config:
  databasePassword:
    description: The password with which WordPress reaches its database
    type: string
    secret: true
  databaseImage:
    description: The image of the database
    default: mysql:8.4
  blogImage:
    description: The image of WordPress
    default: wordpress:6
  network:
    description: The network that both containers join
    default: private
  externalNetwork:
    description: The network that the floating IP comes from
    default: public
