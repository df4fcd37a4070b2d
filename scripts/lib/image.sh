# shellcheck shell=bash disable=SC2154 # $scratch is a folder that the caller removes.
# Making images with buildah and no registry.

# With a store of its own, so that the user's images stay as they are.
scratch_buildah() { buildah --root "$scratch/store" --runroot "$scratch/run" --storage-driver vfs "$@"; }

# copy_libraries PROGRAM FOLDER: the shared libraries that it needs, to their places under FOLDER.
copy_libraries() {
  local library
  mkdir -p "$2"
  for library in $(ldd "$1" 2>/dev/null | grep --only-matching '/[^ ]*'); do
    install -D "$library" "$2$library"
  done
}

# image_from_folder NAME FOLDER [BUILDAH CONFIG FLAG...]
image_from_folder() {
  local container
  container=$(scratch_buildah from scratch)
  scratch_buildah copy --quiet "$container" "$2" /
  scratch_buildah config "${@:3}" "$container"
  scratch_buildah commit --quiet --rm "$container" "$1" >/dev/null
}

# save_image NAME ARCHIVE
save_image() {
  rm -f "$2"
  scratch_buildah push --quiet "$1" "docker-archive:$2:$1"
}
