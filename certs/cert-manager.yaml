# A CA of ownerstamp's own, for `certificates.mode: certManager`. Apply it in the release's namespace.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ownerstamp-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ownerstamp-ca
spec:
  isCA: true
  commonName: ownerstamp-ca
  secretName: ownerstamp-issuer
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key a renewed CA vouches for the leaves in use, so no request fails.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: ownerstamp-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ownerstamp-ca
spec:
  ca:
    secretName: ownerstamp-issuer
