/** Prints the location that each URI reaches, and must then end by itself: `USER_ID URI…`, with "" for no URI. */
import { connectTo } from "../../support/virsh";

async function run(userId: string, ...uris: string[]) {
  process.setgid!(Number(userId));
  process.setuid!(Number(userId));
  for (const uri of uris) {
    const key = connectTo(uri || undefined).then(({ location }) => location.key);
    console.log(JSON.stringify(await key.catch((error) => error.message)));
  }
}

void run(...(process.argv.slice(2) as Parameters<typeof run>));
