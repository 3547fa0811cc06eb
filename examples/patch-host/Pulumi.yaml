name: patch-host
description: A cluster whose hosts can be drained for patching, and brought back
runtime: nodejs
