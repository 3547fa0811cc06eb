name: two-regions
description: One Heat template in two regions, the second stack built on the first one's outputs
runtime: nodejs
