export { PrivateCloudResource } from "./resource";
