#!/bin/sh
# Has cloud-init-stages.py run one stage, and ends as that does.
echo "$*" >/run/cloud-init-stages/request
read -r status </run/cloud-init-stages/result
exit "$status"
