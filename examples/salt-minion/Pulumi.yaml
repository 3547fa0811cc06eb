name: salt-minion
description: A Salt minion, and a master that has accepted its key
runtime: nodejs
