"""A Revision's instances as Pods and a Deployment, with their restarts and logs."""

from harness import knative, wait_until
from harness.kubernetes import CORE


def test_pods_and_the_deployment_have_knatives_names_and_labels(subject, name):
    subject.create(annotations=knative.scaling(min_scale=2)).serving()
    wait_until(lambda: subject.status()["actualReplicas"] == 2 and len(subject.pods()) == 2)
    deployment = subject.call(
        "GET", f"/apis/apps/v1/namespaces/default/deployments/{subject.revision}-deployment"
    )
    assert (deployment["spec"]["replicas"], deployment["status"]["readyReplicas"]) == (2, 2)
    for pod in subject.pods():
        labels = pod["metadata"]["labels"]
        assert pod["metadata"]["name"].startswith(f"{subject.revision}-deployment-")
        assert (labels["app"], labels["serving.knative.dev/service"]) == (subject.revision, name)
        assert labels.items() >= deployment["spec"]["selector"]["matchLabels"].items()
        assert (
            pod["spec"]["containers"][0]["image"] == subject.status()["containerStatuses"][0]["imageDigest"]
        )

    subject.delete()
    wait_until(lambda: subject.pods() == [])


def test_each_container_has_a_log_of_its_own(subject):
    sidecar = knative.container(name="helper", env={"ANNOUNCE": "from the helper", "PORT": "81"})
    serving = knative.container(name="web", env={"ANNOUNCE": "from the web"}, ports=[{"containerPort": 80}])
    subject.create(sidecar, serving).serving()
    wait_until(lambda: [subject.log(), subject.log("helper")] == ["from the web\n", "from the helper\n"])
    assert "use helper or web" in subject.log("other")


def test_a_failed_liveness_probe_shows_as_a_restart(subject):
    probe = {
        "httpGet": {"path": "/box/health"},
        "periodSeconds": 1,
        "failureThreshold": 1,
        "timeoutSeconds": 30,
    }
    subject.create(knative.container(livenessProbe=probe)).serving()
    path = f"{CORE}/pods/{subject.pods()[0]['metadata']['name']}"

    def state() -> list[tuple]:
        statuses = subject.call("GET", path)["status"]["containerStatuses"]
        return [(it["name"], it["ready"], it["restartCount"]) for it in statuses]

    assert state() == [("user-container", True, 0)]
    subject.get("/box/sicken?value=yes")
    wait_until(lambda: state() == [("user-container", True, 1)])
    subject.get("/box/health")
