_param:
  domain: infra.example.org
  master: salt.${_param:domain}

virt:
  disk:
    default:
      - system:
          size: 4096
    database:
      - system:
          size: 4096
      - data:
          size: 20480
  nic:
    default:
      - name: eth0
        network: default

salt:
  minion:
    master:
      host: ${_param:master}
  control:
    enabled: true
    virt_enabled: true
    size:
      small:
        cpu: 1
        ram: 512
      database:
        cpu: 2
        ram: 1024
        disk_profile: database
    cluster:
      infra:
        engine: virt
        domain: ${_param:domain}
        seed: cloud-init
        cloud_init:
          user_data:
            timezone: UTC
        node:
          web1:
            provider: kvm1
            image: salt://images/debian.qcow2
            size: small
          db1:
            provider: kvm2
            image: salt://images/debian.qcow2
            size: database
            cloud_init:
              user_data:
                packages: [postgresql]
          # This image has no cloud-init, so its disk is edited before the first boot.
          proxy1:
            provider: kvm2
            image: salt://images/appliance.qcow2
            size: small
            seed: qemu-nbd
            cloud_init:
              enabled: false
            autostart: false
