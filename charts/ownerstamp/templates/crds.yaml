{{- /* Here rather than in crds/, so that `helm upgrade` and `helm template` carry them. */ -}}
{{- range .Files.Get "generated/anchors.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- if $crd.Error }}{{ fail $crd.Error }}{{ end }}
{{- if $crd }}
{{- $metadata := dict
  "labels" (include "ownerstamp.labels" $ | fromYaml)
  "annotations" (include "ownerstamp.keep" $ | fromYaml) }}
---
{{ merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
