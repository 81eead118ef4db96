//! The runtimes of Kubeless's last release, with the images that their makers published.

use hearth_model::ImageReference;

use super::{Catalogue, Entry, Release, Step};

type Variables = &'static [(&'static str, &'static str)];

/// What the versions of one ID have in common. In a variable, `{version}` stands for each one's.
struct Row {
    id: &'static str,
    /// The dependency file, and the suffix of source files.
    files: (&'static str, &'static str),
    /// A phase and its command.
    build: (&'static str, &'static str),
    build_env: Variables,
    runtime_env: Variables,
    /// Name, version, the image that builds and the one that runs.
    versions: &'static [[&'static str; 4]],
}

impl Default for Catalogue {
    fn default() -> Self {
        let entry = |row: &Row| Entry {
            id: row.id.to_owned(),
            dep_name: row.files.0.to_owned(),
            file_name_suffix: row.files.1.to_owned(),
            prefer_worker: true,
            versions: row.versions.iter().map(|it| row.release(*it)).collect(),
            ..Entry::default()
        };
        Self(ROWS.iter().map(entry).collect())
    }
}

/// Whether a release has Kubeless's own commands, variables and images, whatever their tags are.
pub(crate) fn is_official(id: &str, release: &Release) -> bool {
    let Some(row) = ROWS.iter().find(|row| row.id == id) else { return false };
    let repository = |step: &Step| {
        ImageReference::parse(&step.image).ok().map(|it| format!("{}/{}", it.registry(), it.repository()))
    };
    let is_like = |step: &Step, usual: &Step| {
        repository(step) == repository(usual) && *step == Step { image: step.image.clone(), ..usual.clone() }
    };
    row.versions.iter().any(|&[name, _, builder, runtime]| {
        let usual = row.release([name, &release.version, builder, runtime]).images;
        release.images.iter().all(|step| usual.iter().any(|usual| is_like(step, usual)))
    })
}

impl Row {
    fn release(&self, [name, version, builder, runtime]: [&str; 4]) -> Release {
        let step = |(phase, command): (&str, &str), image: &str, env: Variables| Step {
            phase: phase.to_owned(),
            image: image.to_owned(),
            command: command.to_owned(),
            env: env.iter().map(|(name, it)| (name.to_string(), it.replace("{version}", version))).collect(),
            secrets: Vec::new(),
        };
        Release {
            name: name.to_owned(),
            version: version.to_owned(),
            images: vec![
                step(self.build, builder, self.build_env),
                step(("runtime", ""), runtime, self.runtime_env),
            ],
            image_pull_secrets: Vec::new(),
        }
    }
}

const ROWS: &[Row] = &[
    Row {
        id: "ballerina",
        files: ("", ".bal"),
        build: ("compilation", "/compile-function.sh $KUBELESS_FUNC_NAME"),
        build_env: &[],
        runtime_env: &[],
        versions: &[[
            "ballerina0.981.0",
            "0.981.0",
            "ballerina/kubeless-ballerina-init@sha256:a04ca9d289c62397d0b493876f6a9ff4cc425563a47aa7e037c3b850b8ceb3e8",
            "ballerina/kubeless-ballerina@sha256:a025841010cfdf8136396efef31d4155283770d331ded6a9003e6e55f02db2e5",
        ]],
    },
    Row {
        id: "dotnetcore",
        files: ("project.csproj", ".cs"),
        build: ("compilation", "/app/compile-function.sh $KUBELESS_INSTALL_VOLUME"),
        build_env: &[],
        runtime_env: &[("DOTNETCORE_HOME", "$(KUBELESS_INSTALL_VOLUME)/packages")],
        versions: &[
            [
                "dotnetcore2.0",
                "2.0",
                "allantargino/aspnetcore-build@sha256:0d60f845ff6c9c019362a68b87b3920f3eb2d32f847f2d75e4d190cc0ce1d81c",
                "allantargino/kubeless-dotnetcore@sha256:1699b07d9fc0276ddfecc2f823f272d96fd58bbab82d7e67f2fd4982a95aeadc",
            ],
            [
                "dotnetcore2.1",
                "2.1",
                "allantargino/aspnetcore-build@sha256:36123cf0279b87c5d27d69558062678a5353cc6db238af46bd5c0e508109f659",
                "allantargino/kubeless-dotnetcore@sha256:6d6c659807881e9dac7adde305867163ced5711ef77a3a76e50112bca1ba14cf",
            ],
            [
                "dotnetcore2.2",
                "2.2",
                "lennartquerter/kubless_compile_dotnetcore22:4761f204190ad59807b9231e096cbcb3901226cd",
                "lennartquerter/kubless_runtime_dotnetcore22:4761f204190ad59807b9231e096cbcb3901226cd",
            ],
            [
                "dotnetcore3.1",
                "3.1",
                "lorenzoangelini3/kubeless-compile-dotnetcore31@sha256:12a85136102b9df6b09138dadd3bf77af111dc992286a0fd8ab4b03fd897fcc5",
                "lorenzoangelini3/kubeless-runtime-dotnetcore31@sha256:1d5b22f51a5584689e8ed0d31e428d50bef12cd48e31b7447d20df5372c72ba7",
            ],
        ],
    },
    Row {
        id: "go",
        files: ("go.mod", ".go"),
        build: ("compilation", "/compile-function.sh"),
        build_env: &[("GOCACHE", "$(KUBELESS_INSTALL_VOLUME)/.cache")],
        runtime_env: &[],
        versions: &[
            [
                "go1.13",
                "1.13",
                "kubeless/go-init:1.13@sha256:1619c58b52e9e767a83dd4269206b4554eb008352af15ca00b25db8127520b8c",
                "kubeless/go@sha256:ee496259f1bef2c338d074bfb5c14a08bb097f793a683d208a50df9f24d0d850",
            ],
            [
                "go1.14",
                "1.14",
                "kubeless/go-init:1.14@sha256:b4b98c2848845447a43b50d61a386bcaa5bb34d5034a969aa404a41d71f1c439",
                "kubeless/go@sha256:ee496259f1bef2c338d074bfb5c14a08bb097f793a683d208a50df9f24d0d850",
            ],
        ],
    },
    Row {
        id: "java",
        files: ("pom.xml", ".java"),
        build: ("compilation", "/compile-function.sh"),
        build_env: &[],
        runtime_env: &[],
        versions: &[
            [
                "java1.8",
                "1.8",
                "kubeless/java-init@sha256:c6364edc993d222482b0a1608d32dd744b8f11a73f3cd7395dee611ae143c8b8",
                "kubeless/java@sha256:bfdfcbf7468fdb47baf78f9b3a7372ec5c7d2598cc44bb828e07a2366ee97287",
            ],
            [
                "java11",
                "11",
                "kubeless/java-init@sha256:23390ab52914e32bc344f6f364ba711debb76b93a4cebd0b99a7d274ad12e1b0",
                "kubeless/java@sha256:e4cfa243f21e498e2d291174a785f8f70ca87feeb40641d09d6ef9260b9bc999",
            ],
        ],
    },
    Row {
        id: "nodejs",
        files: ("package.json", ".js"),
        build: ("installation", "/kubeless-npm-install.sh"),
        build_env: &[],
        runtime_env: &[("NODE_PATH", "$(KUBELESS_INSTALL_VOLUME)/node_modules")],
        versions: &[
            [
                "node10",
                "10",
                "kubeless/nodejs@sha256:09dcc6a644a2e28fa13988ff6e3755627cb83ac0e65f9a89c8c2a13c3560493b",
                "kubeless/nodejs@sha256:09dcc6a644a2e28fa13988ff6e3755627cb83ac0e65f9a89c8c2a13c3560493b",
            ],
            [
                "node12",
                "12",
                "kubeless/nodejs@sha256:90fd5aed17af289489b7ae32233d268dd5cc4c9ebc6b934910fd5f1bbdb7cdd1",
                "kubeless/nodejs@sha256:90fd5aed17af289489b7ae32233d268dd5cc4c9ebc6b934910fd5f1bbdb7cdd1",
            ],
            [
                "node14",
                "14",
                "kubeless/nodejs@sha256:f3645b5e8417e5bcc905446e1fac8a7d565be74eeba4fd80c2487c5d43a32a7b",
                "kubeless/nodejs@sha256:f3645b5e8417e5bcc905446e1fac8a7d565be74eeba4fd80c2487c5d43a32a7b",
            ],
        ],
    },
    Row {
        id: "php",
        files: ("composer.json", ".php"),
        build: ("installation", "composer install -d $KUBELESS_INSTALL_VOLUME"),
        build_env: &[],
        runtime_env: &[],
        versions: &[
            [
                "php72",
                "7.2",
                "composer:1.6",
                "kubeless/php@sha256:b7319492ad1f84de4b1b2c8b522b12e7807f14ddb05fa8ad59f648617b8396f9",
            ],
            [
                "php73",
                "7.3",
                "composer:1.6",
                "kubeless/php@sha256:ed77d3c00748bf7b9a4586ca59aa151ec27019fe33537c7d10a84d68fb45fbf5",
            ],
            [
                "php74",
                "7.4",
                "composer:1.6",
                "kubeless/php@sha256:497403402a9337969c9e24862894ac32422bf2231ac717f7e32705d36138f5a6",
            ],
        ],
    },
    Row {
        id: "python",
        files: ("requirements.txt", ".py"),
        build: ("installation", "pip install --prefix=$KUBELESS_INSTALL_VOLUME -r $KUBELESS_DEPS_FILE"),
        build_env: &[],
        runtime_env: &[(
            "PYTHONPATH",
            "$(KUBELESS_INSTALL_VOLUME)/lib/python{version}/site-packages:$(KUBELESS_INSTALL_VOLUME)",
        )],
        versions: &[
            [
                "python36",
                "3.6",
                "python:3.6",
                "kubeless/python@sha256:7e5b40d9109508c9600f3346492913f918d6b2bdb70da0d50dae1cb6c313dbcf",
            ],
            [
                "python37",
                "3.7",
                "python:3.7",
                "kubeless/python@sha256:da554547652c1bea35a0e97045861395456e642e8290c781def79cbd6dad0a96",
            ],
            [
                "python38",
                "3.8",
                "python:3.8",
                "kubeless/python@sha256:536eb97fda81d6e52bd947f771192077aa7b4f529fd0ca30e47561f94741963d",
            ],
        ],
    },
    Row {
        id: "ruby",
        files: ("Gemfile", ".rb"),
        build: (
            "installation",
            "bundle install --gemfile=$KUBELESS_DEPS_FILE --path=$KUBELESS_INSTALL_VOLUME",
        ),
        build_env: &[],
        runtime_env: &[("GEM_HOME", "$(KUBELESS_INSTALL_VOLUME)/ruby/{version}.0")],
        versions: &[
            [
                "ruby23",
                "2.3",
                "bitnami/ruby:2.3",
                "kubeless/ruby@sha256:67870b57adebc4dc749a8a19795da801da2d05fc6e8324168ac1b227bb7c77f7",
            ],
            [
                "ruby24",
                "2.4",
                "bitnami/ruby:2.4",
                "kubeless/ruby@sha256:f56ec50fafee09ae0ced9c8393b6874dc5072e4786c62d52b62b3f395643b423",
            ],
            [
                "ruby25",
                "2.5",
                "bitnami/ruby:2.5",
                "kubeless/ruby@sha256:9a1b51da87617024ef33fc131fe673d35fe2600f06137e40301d7a4552669c7b",
            ],
            [
                "ruby26",
                "2.6",
                "bitnami/ruby:2.6",
                "kubeless/ruby@sha256:e93ec41f43392cc1aaf6763f484aa66850b852c4a8d6841afbe8cb72aab7d810",
            ],
        ],
    },
    Row {
        id: "jvm",
        files: ("", ".jar"),
        build: (
            "compilation",
            "mv /kubeless/* /kubeless/payload.jar && cp /opt/*.jar /kubeless/ > /dev/termination-log 2>&1",
        ),
        build_env: &[],
        runtime_env: &[],
        versions: &[[
            "jvm1.8",
            "1.8",
            "caraboides/jvm-init@sha256:e57dbf3f56570a196d68bce1c0695102b2dbe3ae2ca6d1c704476a7a11542f1d",
            "caraboides/jvm@sha256:2870c4f48df4feb2ee7478a152b44840d781d4b1380ad3fa44b3c7ff314faded",
        ]],
    },
    Row {
        id: "nodejs_distroless",
        files: ("package.json", ".js"),
        build: ("installation", "/kubeless-npm-install.sh"),
        build_env: &[],
        runtime_env: &[("NODE_PATH", "$(KUBELESS_INSTALL_VOLUME)/node_modules")],
        versions: &[[
            "node8",
            "8",
            "kubeless/nodejs@sha256:424add88dc2a7fdc45012593159794d59a6ea4aafadfffb632d21ae53b1d262b",
            "kubeless/nodejs-distroless@sha256:1fa0469c5520f4e08d89b1fafd2cacf03f098b96ea04997fa52bb9ef2a180fb3",
        ]],
    },
    Row {
        id: "nodejsCE",
        files: ("package.json", ".js"),
        build: ("installation", "/kubeless-npm-install.sh"),
        build_env: &[],
        runtime_env: &[("NODE_PATH", "$(KUBELESS_INSTALL_VOLUME)/node_modules")],
        versions: &[[
            "node8",
            "8",
            "kubeless/nodejs@sha256:456d98f6f15588b21f5110facf1cc203065840d4c227afa61d17c6c1fa98b3b6",
            "andresmgot/nodejs-ce@sha256:708c265d22a8a1599e05da844d26bc63e2f66f859ffecd2fcb541ecac9c66780",
        ]],
    },
    Row {
        id: "vertx",
        files: ("pom.xml", ".java"),
        build: ("compilation", "/compile-function.sh"),
        build_env: &[],
        runtime_env: &[],
        versions: &[[
            "vertx1.8",
            "1.8",
            "oscardovao/vertx-init@sha256:6665629b3239eb1d81654381b02c3dd4b87ddb0a1b0b49acc165f0ff53264e0b",
            "oscardovao/vertx@sha256:96243e5937a875422d6165e59f1fdb350f1a6d5befbd89f26968abea4345ade1",
        ]],
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_release_counts_as_official() {
        for entry in Catalogue::default().0 {
            for release in &entry.versions {
                assert!(is_official(&entry.id, release), "{}", release.name);
            }
        }
    }
}
