//! The two modes in which the certificate comes from outside, set up as `certs/README.md` says.

use std::fs;

use crate::support::*;

/// Makes a CA, and returns the paths of its certificate and key.
fn new_ca(sandbox: &Sandbox, name: &str) -> [String; 2] {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap().pem();
    [
        sandbox.write(&format!("{name}.crt"), &certificate),
        sandbox.write(&format!("{name}.key"), &key.serialize_pem()),
    ]
}

fn issue(sandbox: &Sandbox, days: u32, files: &[&String]) {
    let mut command = sandbox.command(repository("certs/issue"));
    let secret = run(command.args(files).env("DAYS", days.to_string()).env_remove("NAMESPACE"), "").success();
    run(sandbox.command("kubectl").args(["apply", "--server-side", "-f", "-"]), &secret).success();
}

fn bare_with_namespace() -> Sandbox {
    let sandbox = Sandbox::private().bare();
    sandbox.admin().create(&object("v1", "Namespace", "ownerstamp"));
    sandbox
}

fn configurations() -> [Value; 2] {
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
        .map(|kind| object("admissionregistration.k8s.io/v1", kind, "ownerstamp"))
}

fn is_stamping(sandbox: &Sandbox) -> bool {
    sandbox.admin().dry_run().create(&deployment("probe")).is_stamped()
}

/// Waits for the server to use a certificate issued for so many days. No stamp is missed meanwhile.
fn await_renewal(sandbox: &Sandbox, days: u32) {
    eventually_eq("the renewed certificate", f64::from(days), || {
        assert!(is_stamping(sandbox));
        let expiry =
            sandbox.metric("ownerstamp_certificate_expiry_timestamp_seconds", &[("certificate", "leaf")]);
        ((expiry - jiff::Timestamp::now().as_second() as f64) / 86_400.0).round()
    });
}

#[test]
fn an_existing_secret_serves_and_can_move_to_another_ca() {
    let sandbox = bare_with_namespace();
    let ([old, old_key], [new, new_key]) = (new_ca(&sandbox, "old"), new_ca(&sandbox, "new"));
    issue(&sandbox, 10, &[&old, &old_key]);
    sandbox.install(&["--set", "certificates.mode=existingSecret"]);
    eventually("stamps", || is_stamping(&sandbox));

    issue(&sandbox, 20, &[&old, &old_key, &new]);
    await_renewal(&sandbox, 20);
    issue(&sandbox, 30, &[&new, &new_key, &old]);
    await_renewal(&sandbox, 30);
    issue(&sandbox, 40, &[&new, &new_key]);
    await_renewal(&sandbox, 40);
}

/// cert-manager itself does not run here: the test does what the chart's objects ask of it.
#[test]
fn under_cert_manager_the_injected_bundle_is_used_and_left_alone() {
    let sandbox = bare_with_namespace();
    let admin = sandbox.admin().within("ownerstamp");
    admin.await_established(&admin.create(&crd("cert-manager.io/v1", "Certificate")));
    let (chart, values) = (repository("charts/ownerstamp"), sandbox.dir().join("values.yaml"));
    let (chart, values) = (chart.to_str().unwrap(), values.to_str().unwrap());
    let mode = ["--set", "certificates.mode=certManager"];
    admin.helm(&[&["install", "ownerstamp", chart, "--values", values], &mode[..]].concat()).success();

    let request = admin.read(&object("cert-manager.io/v1", "Certificate", "ownerstamp"));
    assert_eq!(request["spec"]["secretName"], "ownerstamp-tls");
    assert_eq!(request["spec"]["dnsNames"], json!(["ownerstamp.ownerstamp.svc"]));
    let [ca, key] = new_ca(&sandbox, "issuer");
    issue(&sandbox, 10, &[&ca, &key]);
    let bundle = json!(k8s_openapi::ByteString(fs::read(&ca).unwrap()));
    for configuration in configurations() {
        let mut configuration = admin.read(&configuration);
        assert_eq!(configuration.annotation("cert-manager.io/inject-ca-from"), Some("ownerstamp/ownerstamp"));
        for hook in configuration["webhooks"].as_array_mut().unwrap() {
            hook["clientConfig"]["caBundle"] = bundle.clone();
        }
        admin.replace(&configuration);
    }
    sandbox.start_server();
    eventually("stamps", || is_stamping(&sandbox));

    issue(&sandbox, 20, &[&ca, &key]);
    await_renewal(&sandbox, 20);
    sandbox.install(&mode);
    assert!(is_stamping(&sandbox));
    for configuration in configurations() {
        let hooks = admin.read(&configuration)["webhooks"].take();
        assert!(hooks.as_array().unwrap().iter().all(|hook| hook["clientConfig"]["caBundle"] == bundle));
    }
}
