"""The tools that the benchmarks compare with. Only `npm run bench` installs them."""
