# shellcheck shell=bash disable=SC2154 # $dir is the node's folder, and scripts/node has the addresses.
# What runs inside a node: its network, containerd, the control plane, the kubelet and kube-proxy.

# connect_network NAMESPACE_FILE: one cable, to the network namespace that clients run in.
connect_network() {
  hostname node
  ip link set lo up
  ip link add eth0 type veth peer name node netns "$1"
  ip address add "$host/24" dev eth0
  ip link set eth0 up
  nsenter --net="$1" ip address add "$client_address/24" dev node
  nsenter --net="$1" ip link set node up
  # Left to itself, a bridge changes its address as pods come and go.
  ip link add cni0 address 02:00:00:00:00:01 up type bridge
  ip route add "$service_range" dev eth0
}

start_containerd() {
  # Without CAP_SYS_RESOURCE no OOM score can be lowered, so nothing on the node asks for that.
  cat >"$dir/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$toolbox"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = { bin_dir = "$CNI_PATH", conf_dir = "$dir/cni" }
TOML
  cat >"$dir/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$pod_range", "dataDir": "/run/ipam"}}]}
JSON
  launch containerd containerd --config "$dir/containerd.toml"
  await_process containerd ctr --namespace k8s.io images import "$dir/toolbox.tar"
}

start_kubelet() {
  cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/flex-volumes
# A changed ConfigMap reaches its pods this soon, rather than in a minute.
syncFrequency: 5s
# The disk is the machine's, and no image could be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
YAML
  launch kubelet kubelet --kubeconfig "$dir/kubeconfig" --config "$dir/kubelet.yaml" --node-ip "$host"
  await_process kubelet curl --fail --max-time 5 http://127.0.0.1:10248/healthz
}

# The zeros leave the machine's connection tracking as it is.
start_proxy() {
  launch proxy kube-proxy --kubeconfig "$dir/kubeconfig" --cluster-cidr "$pod_range" --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-min 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  await_process proxy curl --fail --max-time 5 http://127.0.0.1:10256/healthz
}

takes_pods() {
  local state='jsonpath={.spec.taints}{.status.conditions[?(@.type=="Ready")].status}'
  api /api/v1/namespaces/default/configmaps/kube-root-ca.crt && [[ $(kubectl get node node --output "$state") == True ]]
}

start_node() {
  start_containerd
  start_etcd
  start_apiserver
  launch scheduler kube-scheduler --kubeconfig "$dir/kubeconfig" --secure-port 0 --leader-elect=false
  start_kubelet
  start_manager
  start_proxy
  await_process kubelet takes_pods
}
