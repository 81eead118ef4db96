# hearth's settings. Each has the name of a flag in `hearth up --help`.
# After a change: systemctl restart hearth

data-dir: /var/lib/hearth/data
cache-dir: /var/cache/hearth

# Refuse to start with less than the whole sandbox. With `auto`, hearth takes what the machine allows, and warns.
isolation: full

# Get certificates for this name and for the hosts beneath it. This accepts the terms of Let's Encrypt.
#domain: example.com
#acme-email: you@example.com

# Ports of this machine that functions may reach as localhost.
#host-port: [5432]

# The public ports are not set here, but in hearth.socket and hearth-https.socket.
