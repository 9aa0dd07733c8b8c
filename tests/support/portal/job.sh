#!/bin/bash
# What Open OnDemand's "basic" template does around an app's scripts, on loopback.
export host=127.0.0.1 port
find_port() { "$PORTAL_PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
create_passwd() { tr -cd a-zA-Z0-9 </dev/urandom 2>/dev/null | head -c "${1:-8}"; }
port_used() { (: <"/dev/tcp/${1%:*}/${1#*:}") 2>/dev/null; }
clean_up() { exit "${1:-0}"; }

# shellcheck source=/dev/null
source before.sh
./script.sh &
SCRIPT_PID=$!
# shellcheck source=/dev/null
source after.sh
printf 'host: %s\nport: %s\npassword: %s\n' "$host" "$port" "${password:?}" >connection.tmp
mv connection.tmp connection.yml
wait "$SCRIPT_PID" || clean_up 1
