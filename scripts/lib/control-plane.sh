# shellcheck shell=bash disable=SC2154 # $dir is the sandbox's folder.
# etcd, kube-apiserver and kube-controller-manager, for scripts/sandbox and scripts/node.
#
# A sandbox runs them on loopback. Its Service addresses are loopback addresses too, so the API server
# reaches a local process through the chart's own Service. Its pods are created but never run.

# Draws this sandbox's addresses. With a random address and random ports, sandboxes do not meet.
# The address is among the first of the Service range, which Kubernetes hands out last, and the
# ports are below the ephemeral ones.
choose_addresses() {
  local network=127.$((1 + RANDOM % 254)) port=$((11000 + RANDOM % 20000))
  remember service_range "$network.0.0/16"
  remember host "$network.0.$((10 + RANDOM % 240))"
  remember etcd_url "http://$host:$port"
  remember peer_url "http://$host:$((port + 1))"
  remember api_port $((port + 2))
  remember webhook_port $((port + 3))
  remember admin_port $((port + 4))
  echo "$host:$webhook_port" >"$dir/service-address"
}

# write_kubeconfig FILE TOKEN
write_kubeconfig() {
  cat >"$1" <<YAML
apiVersion: v1
kind: Config
current-context: sandbox
clusters:
  - name: sandbox
    cluster:
      server: https://$host:$api_port
      certificate-authority: "$dir/pki/ca.crt"
users:
  - name: sandbox
    user:
      token: "$2"
contexts:
  - name: sandbox
    context:
      cluster: sandbox
      user: sandbox
YAML
}

# create_credentials IP: the API server's certificate is also valid for that address, if it is not empty.
create_credentials() {
  local pki=$dir/pki token key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
  mkdir "$pki"
  {
    openssl req -x509 "${key[@]}" -days 365 -subj /CN=sandbox -keyout "$pki/ca.key" -out "$pki/ca.crt"
    openssl req "${key[@]}" -subj /CN=kube-apiserver -keyout "$pki/apiserver.key" |
      openssl x509 -req -days 365 -set_serial 1 -CA "$pki/ca.crt" -CAkey "$pki/ca.key" \
        -extfile <(echo "subjectAltName=IP:$host${1:+,IP:$1}") -out "$pki/apiserver.crt"
    openssl ecparam -genkey -noout -name prime256v1 -out "$pki/tokens.key"
  } 2>"$dir/openssl.log"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$pki/users.csv"
  echo "Authorization: Bearer $token" >"$pki/admin.header"
  write_kubeconfig "$dir/kubeconfig" "$token"
  token=$(openssl rand -hex 16)
  echo "$token,system:kube-controller-manager,manager,system:masters" >>"$pki/users.csv"
  write_kubeconfig "$pki/manager.kubeconfig" "$token"
}

# api PATH: an admin's GET, far cheaper than kubectl for what is polled.
api() {
  curl --fail --silent --max-time 20 --cacert "$dir/pki/ca.crt" --header "@$dir/pki/admin.header" \
    "https://$host:$api_port$1"
}

start_etcd() {
  launch etcd etcd --data-dir "$dir/etcd" --unsafe-no-fsync \
    --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" \
    --initial-cluster "default=$peer_url"
  await_process etcd curl --fail --max-time 5 "$etcd_url/health"
}

start_apiserver() {
  local extra
  read -ra extra <<<"$apiserver_flags"
  launch apiserver kube-apiserver --etcd-servers "$etcd_url" \
    --bind-address "$host" --advertise-address "$host" --secure-port "$api_port" \
    --tls-cert-file "$dir/pki/apiserver.crt" --tls-private-key-file "$dir/pki/apiserver.key" \
    --endpoint-reconciler-type none --service-cluster-ip-range "$service_range" \
    --authorization-mode RBAC --token-auth-file "$dir/pki/users.csv" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$dir/pki/tokens.key" \
    --service-account-signing-key-file "$dir/pki/tokens.key" "${extra[@]}"
  await_process apiserver api /readyz
}

# Each controller acts as its own ServiceAccount, as in a real cluster.
start_manager() {
  local extra
  read -ra extra <<<"$manager_flags"
  launch manager kube-controller-manager --kubeconfig "$dir/pki/manager.kubeconfig" \
    --secure-port 0 --leader-elect=false --kube-api-qps 200 --kube-api-burst 400 \
    --use-service-account-credentials --service-account-private-key-file "$dir/pki/tokens.key" \
    --root-ca-file "$dir/pki/ca.crt" --flex-volume-plugin-dir "$dir/flex-volumes" "${extra[@]}"
  await_process manager api /api/v1/namespaces/default/serviceaccounts/default
}

create_control_plane() {
  remember apiserver_flags "${APISERVER_FLAGS:-}"
  remember manager_flags "${MANAGER_FLAGS:-}"
  choose_addresses
  create_credentials ''
  start_etcd
  start_apiserver
  start_manager
}
