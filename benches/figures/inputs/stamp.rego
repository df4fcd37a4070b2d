# OPA's side of the comparison: a history limit and three labels.
package system

object := input.request.object

labels := {
	"managed": "true",
	"app": object.metadata.labels["app.kubernetes.io/name"],
	"created-by": input.request.userInfo.username,
}

limit := [{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 2} | object.spec.revisionHistoryLimit == 10]

patch := array.concat(limit, [{"op": "add", "path": concat("", ["/metadata/labels/ownerstamp.io~1", key]), "value": value} |
	some key, value in labels
])

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": true,
		"patchType": "JSONPatch",
		"patch": base64.encode(json.marshal(patch)),
	},
}
