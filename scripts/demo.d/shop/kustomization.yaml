# Each version of shop.env makes another ConfigMap, with a hash in its name. None declares anything.
resources: [shop.yaml]
configMapGenerator:
  - {name: shop, envs: [shop.env]}
