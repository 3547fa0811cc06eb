/**
 * What the line of code in every resource's state loads. These export names are in users' state: they
 * never change. Each provider is loaded on first use, so a stack pays only for the resources it has.
 */
/* eslint-disable @typescript-eslint/no-require-imports */
import type { Provider } from "./lifecycle/provider";

const load = (path: string): Provider => (require(path) as { provider: Provider }).provider;

export = {
  get glanceImportedImage(): Provider {
    return load("./glance");
  },
  get heatRemoteStack(): Provider {
    return load("./heat");
  },
  get heatStackSnapshot(): Provider {
    return load("./heat/snapshot");
  },
  get libvirtDomain(): Provider {
    return load("./libvirt/domain");
  },
  get libvirtDomainSnapshot(): Provider {
    return load("./libvirt/snapshot");
  },
  get libvirtNetwork(): Provider {
    return load("./libvirt/network");
  },
  get libvirtPool(): Provider {
    return load("./libvirt/pool");
  },
  get libvirtVolume(): Provider {
    return load("./libvirt/volume");
  },
  get novaServer(): Provider {
    return load("./nova");
  },
  get zunContainer(): Provider {
    return load("./zun");
  },
};
