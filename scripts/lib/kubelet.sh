# shellcheck shell=bash disable=SC2154,SC2016 # $dir is the sandbox's folder; Go templates use `$`.
# A kubelet's part: runs the installed Deployment's container as a local process, with its
# arguments, its volumes and its ServiceAccount.

# pod_spec GO_TEMPLATE
pod_spec() {
  kubectl --namespace ownerstamp get deployment ownerstamp \
    --output "go-template={{with .spec.template.spec}}$1{{end}}"
}

# Writes DIR/mounts: a line of volume, resource, object and mount path for each volume.
list_mounts() {
  pod_spec '{{$mounts := (index .containers 0).volumeMounts}}
    {{- range $volume := .volumes}}{{range $mounts}}{{if eq .name $volume.name}}{{.name}} {{""}}
      {{- with $volume.configMap}}configmaps {{.name}}{{end}}
      {{- with $volume.secret}}secrets {{.secretName}}{{end}} {{.mountPath}}{{"\n"}}
    {{- end}}{{end}}{{end}}' >"$dir/mounts.$$"
  mv "$dir/mounts.$$" "$dir/mounts"
}

# Every file is a link through `..data`, and that one link is swapped, as under a kubelet.
sync_volume() {
  local volume=$dir/volumes/$1 resource=$2 object=$3 value lines version key content old
  # Hex keeps each value on one line.
  value='{{printf "%x" .}}'
  [[ $resource == configmaps ]] || value='{{base64decode . | printf "%x"}}'
  lines=$(kubectl --namespace ownerstamp get "$resource" "$object" --output \
    "go-template={{.metadata.resourceVersion}}{{range \$key, \$_ := .data}}{{\"\\n\"}}{{\$key}} $value{{end}}") || return
  version=..${lines%%$'\n'*}
  old=$(readlink "$volume/..data" || true)
  [[ $version != "$old" ]] || return 0
  mkdir -p "$volume/$version"
  while read -r key content; do
    basenc --base16 --decode <<<"${content^^}" >"$volume/$version/$key"
    [[ -L $volume/$key ]] || ln -s "..data/$key" "$volume/$key"
  done < <(tail -n +2 <<<"$lines")
  ln -sfT "$version" "$volume/..next"
  mv -T "$volume/..next" "$volume/..data"
  [[ -z $old ]] || rm -rf "${volume:?}/$old"
}

sync_volumes() (
  await "another sync to end ($dir/sync.lock)" mkdir "$dir/sync.lock" 2>/dev/null
  trap 'rmdir "$dir/sync.lock"' EXIT
  while read -r volume resource object _; do
    sync_volume "$volume" "$resource" "$object" || die "cannot mount $resource/$object"
  done <"$dir/mounts"
)

keep_volumes_synced() {
  local synced='' current resource object
  while sleep 1 && [[ -f $dir/mounts ]]; do
    current=$(while read -r _ resource object _; do
      api "/api/v1/namespaces/ownerstamp/$resource/$object" || exit
    done <"$dir/mounts") || continue
    if [[ $current != "$synced" ]] && sync_volumes; then
      synced=$current
    fi
  done
}

is_serving() {
  local admin
  admin=http://$(<"$dir/$1.admin")
  curl --fail --max-time 5 "$admin/readyz" &&
    [[ $(curl --fail --max-time 5 "$admin/metrics") == *$'\nownerstamp_registered 1'* ]] &&
    [[ $(api /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/ownerstamp) == *'"rules"'* ]] &&
    [[ $(api /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/ownerstamp) == *'"rules"'* ]]
}

# start_replica NAME IP
start_replica() {
  local name=$1 ip=$2 lines arguments volume path token
  list_mounts
  sync_volumes
  is_running volumes || launch volumes "$root/scripts/sandbox" sync "$dir" --forever

  lines=$(pod_spec '{{range (index .containers 0).args}}{{.}}{{"\n"}}{{end}}')
  mapfile -t arguments <<<"$lines"
  while read -r volume _ _ path; do
    arguments=("${arguments[@]/"=$path/"/"=$dir/volumes/$volume/"}")
  done <"$dir/mounts"
  arguments=("${arguments[@]/#--listen=*/--listen=$ip:$webhook_port}")
  arguments=("${arguments[@]/#--admin-listen=*/--admin-listen=$ip:$admin_port}")
  echo "$ip:$admin_port" >"$dir/$name.admin"

  token=$(kubectl --namespace ownerstamp create token "$(pod_spec '{{.serviceAccountName}}')" --duration 720h)
  write_kubeconfig "$dir/$name.kubeconfig" "$token"
  KUBECONFIG=$dir/$name.kubeconfig launch "$name" "$binary" "${arguments[@]}"
  await_process "$name" is_serving "$name"
}
