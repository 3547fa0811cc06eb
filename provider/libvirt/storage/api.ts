import { action, poolRef, procedures, repeatable, volumeRef, xdr } from "../rpc";

const { array, bool, int, string, uhyper, uint, uuid } = xdr;
const [pool, volume, flags, xml] = [poolRef, volumeRef, uint, string];

export const poolCalls = procedures("pool", {
  startNew: action(76, { xml, flags }, { pool }),
  define: repeatable(77, { xml, flags }, { pool }),
  start: action(78, { pool, flags }),
  build: action(79, { pool, flags }),
  stop: repeatable(80, { pool }),
  delete: repeatable(81, { pool, flags }),
  undefine: repeatable(82, { pool }),
  refresh: repeatable(83, { pool, flags }),
  lookupByName: repeatable(84, { name: string }, { pool }),
  lookupByUuid: repeatable(85, { uuid }, { pool }),
  xml: repeatable(88, { pool, flags }, { xml }),
  autostart: repeatable(89, { pool }, { autostart: bool }),
  setAutostart: repeatable(90, { pool, autostart: bool }),
  isActive: repeatable(154, { pool }, { active: bool }),
  isPersistent: repeatable(155, { pool }, { persistent: bool }),
  list: repeatable(281, { wanted: int, flags }, { pools: array(pool) }),
  listVolumes: repeatable(282, { pool, wanted: int, flags }, { volumes: array(volume) }),
  capabilities: repeatable(403, { flags }, { xml }),
});

export const volumeCalls = procedures("volume", {
  create: action(93, { pool, xml, flags }, { volume }),
  delete: repeatable(94, { volume, flags }),
  lookupByName: repeatable(95, { pool, name: string }, { volume }),
  lookupByPath: repeatable(97, { path: string }, { volume }),
  xml: repeatable(99, { volume, flags }, { xml }),
  copy: action(125, { pool, xml, source: volume, flags }, { volume }),
  upload: action(208, { volume, offset: uhyper, length: uhyper, flags }),
  download: action(209, { volume, offset: uhyper, length: uhyper, flags }),
  resize: repeatable(260, { volume, bytes: uhyper, flags }),
});
