#!/bin/sh
# A program that only the build unpacks, and that the function finds on its PATH.
set -eu
printf '#!/bin/sh\nprintf "from a dependency"\n' >greeting
chmod +x greeting
tar -cf greeting.tar greeting
rm greeting
