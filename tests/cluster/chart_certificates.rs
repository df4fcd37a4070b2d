//! Certificates from outside: the two modes of `certs/README.md`, and the API server's own.

use std::fs;

use crate::common::pki::Ca;

use crate::support::*;

/// Makes a CA, and returns the paths of its certificate and key.
fn new_ca(sandbox: &Sandbox, name: &str) -> [String; 2] {
    let files = ["crt", "key"].map(|ending| sandbox.write(&format!("{name}.{ending}"), ""));
    let mut openssl = sandbox.command("openssl");
    openssl.args([
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "90",
        "-subj",
        &format!("/CN={name}"),
    ]);
    run(openssl.args(["-out", &files[0], "-keyout", &files[1]]), "").success();
    files
}

fn issue(sandbox: &Sandbox, days: u32, ca: &[String; 2]) {
    let mut command = sandbox.command(repository("certs/issue"));
    let secret = run(command.args(ca).env("DAYS", days.to_string()).env_remove("NAMESPACE"), "").success();
    run(sandbox.command("kubectl").args(["apply", "--server-side", "-f", "-"]), &secret).success();
}

fn bare_with_namespace() -> Sandbox {
    let sandbox = Sandbox::private().bare();
    sandbox.admin().create(&object("v1", "Namespace", "ownerstamp"));
    sandbox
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
    let ca = new_ca(&sandbox, "old");
    issue(&sandbox, 10, &ca);
    sandbox.install(&["--set", "certificates.mode=existingSecret"]);
    eventually("stamps", || is_stamping(&sandbox));

    issue(&sandbox, 20, &ca);
    await_renewal(&sandbox, 20);
    issue(&sandbox, 30, &new_ca(&sandbox, "new"));
    await_renewal(&sandbox, 30);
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
    let ca = new_ca(&sandbox, "issuer");
    issue(&sandbox, 10, &ca);
    for configuration in configurations() {
        let source = Some("ownerstamp/ownerstamp");
        assert_eq!(admin.read(&configuration).annotation("cert-manager.io/inject-ca-from"), source);
    }
    let bundle = fs::read_to_string(&ca[0]).unwrap();
    sandbox.edit_webhooks(|hook| hook["clientConfig"]["caBundle"] = to_base64(&bundle));
    sandbox.start_server();
    eventually("stamps", || is_stamping(&sandbox));

    issue(&sandbox, 20, &ca);
    await_renewal(&sandbox, 20);
    sandbox.install(&mode);
    assert!(is_stamping(&sandbox));
    assert_eq!(sandbox.ca_bundles(), vec![bundle; sandbox.webhooks().len()]);
}

#[test]
fn with_client_auth_only_the_named_api_server_is_served() {
    let (ca, folder) = (Ca::new("clients"), tempfile::tempdir().unwrap());
    let write = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let client = ca.issue("api-server");
    let user = json!({
        "client-certificate-data": to_base64(&client.certificate),
        "client-key-data": to_base64(&client.key),
    });
    let kubeconfig = |name: &str| {
        write(
            "kubeconfig",
            json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": name, "user": user}]})
                .to_string(),
        )
    };
    let api = "apiserver.config.k8s.io/v1";
    let plugins = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"].map(|name| {
        let file = kubeconfig("nobody");
        json!({"name": name, "configuration": {"apiVersion": api, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": file}})
    });
    let admission = write(
        "admission",
        json!({"apiVersion": api, "kind": "AdmissionConfiguration", "plugins": plugins}).to_string(),
    );
    let sandbox =
        Sandbox::private().apiserver_flags(&format!("--admission-control-config-file={admission}")).bare();
    let trust = format!("clientAuth.ca={}", write("ca.crt", ca.pem()));
    let flags =
        |name| ["--set-file".into(), trust.clone(), "--set".into(), format!("clientAuth.name={name}")];
    let install = |name| sandbox.install(&flags(name).each_ref().map(String::as_str));

    std::thread::scope(|scope| {
        scope.spawn(|| {
            sandbox.script("install", &flags("api-server").each_ref().map(String::as_str)).success()
        });
        eventually("a caller without a certificate to be refused", || {
            sandbox
                .admin_page("ownerstamp", "/readyz")
                .is_ok_and(|page| page.contains("certificate required"))
        });
        kubeconfig(&format!("ownerstamp.ownerstamp.svc:{}", sandbox.service_address().port()));
        sandbox.kill("apiserver");
        sandbox.script("start", &["apiserver"]).success();
    });
    assert!(is_stamping(&sandbox));

    install("someone-else");
    let refusal = sandbox.admin().dry_run().try_delete(&service_account("default"), "Orphan");
    assert!(refusal.message().contains("failed calling webhook"));
}
