image: ghcr.io/fission/binary-env
builder: ghcr.io/fission/binary-builder
entrypoint: main.sh
wrongEntrypoint: absent
file: main.sh
fault: {append: "fi", message: unexpected}
cluster: true
instead:
  json: {why: A process gives no headers., headers: {Content-Type: text/plain}}
  header: {why: A process gives no headers., headers: {}}
  status: {why: An exit status means only 200 or 500., status: 200}
