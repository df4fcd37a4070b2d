# shellcheck shell=bash disable=SC2154 # $dir is the node's folder.
# What keeps a node's kubelet, kube-proxy and containerd away from the machine that they run on.

# Makes a cgroup beneath each one that this process is in, and moves it there. DIR/cgroups lists them.
enter_cgroups() {
  local controllers path parent child name
  name=ownerstamp-node-$(openssl rand -hex 4)
  while IFS=: read -r _ controllers path; do
    [[ $controllers ]] || continue
    parent=/sys/fs/cgroup/${controllers#name=}${path%/}
    child=$parent/$name
    echo "$controllers $child" >>"$dir/cgroups"
    mkdir "$child"
    if [[ $controllers == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$child/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$child/cpuset.mems"
    fi
    echo $$ >"$child/cgroup.procs"
  done <<<"$(</proc/self/cgroup)"
}

# Succeeds once the node's processes have ended, and its cgroups are gone.
remove_cgroups() {
  local cgroup status=0
  [[ -f $dir/cgroups ]] || return 0
  while read -r _ cgroup; do
    [[ -d $cgroup && ${cgroup##*/} == ownerstamp-node-* ]] || continue
    # A process that runc had frozen does not end before it is thawed.
    find "$cgroup" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \; 2>/dev/null
    find "$cgroup" -depth -type d -delete 2>/dev/null || status=1
  done <"$dir/cgroups"
  ((status == 0)) && rm "$dir/cgroups"
}

# For the first process of new mount, network and cgroup namespaces.
isolate_mounts() {
  local controllers controller path
  mkdir -p "$dir"/{lib,log,cni}
  mount --no-mtab -t tmpfs tmpfs /run
  mount --bind "$dir/lib" /var/lib
  mount --bind "$dir/log" /var/log
  [[ ! -d /etc/cni ]] || mount --bind "$dir/cni" /etc/cni
  mount --bind /dev/null /dev/kmsg

  # The kubelet insists on setting sysctls of the whole machine, so it gets plain files. Only net/ is the node's.
  for path in /proc/sys /proc/sys/net; do mount --bind "$path" "$path"; done
  mount -o remount,bind,ro /proc/sys
  for path in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}}; do
    cat "$path" >"/run/${path##*/}"
    mount --bind "/run/${path##*/}" "$path"
  done

  umount --recursive /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    path=/sys/fs/cgroup/${controllers#name=}
    mkdir "$path"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$path"
    # Where controllers share a hierarchy, as cpu,cpuacct do, each is also looked for by its own name.
    if [[ $controllers == *,* ]]; then
      for controller in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$controller"; done
    fi
  done <"$dir/cgroups"
  # Shared among the node's own mounts only: unshare has cut them off from the machine's.
  mount --make-rshared /
}
