name: public-servers
description: An image that feeds two servers, each with a floating IP
runtime: nodejs
config:
  image:
    description: The URL or path of a cloud image
    type: string
  flavor:
    description: The servers' flavor
    default: tiny
  network:
    description: The network that the servers join
    default: private
  externalNetwork:
    description: The network that the floating IPs come from
    default: public
