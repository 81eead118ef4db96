"""The forms that a .NET function's source or deployment may have."""

import subprocess
from pathlib import Path

import pytest
from harness import manifests, web
from harness.paths import write_files
from languages.dotnet import IMAGE, sdk_folder

pytestmark = [pytest.mark.family("dotnet"), pytest.mark.one_machine]

ENVIRONMENT = "dotnet-builds"
# A build that asks NuGet for anything fails, on any machine.
ABSENT_SOURCE = """
    <configuration>
      <packageSources><clear /><add key="absent" value="absent" /></packageSources>
    </configuration>
"""


def returning(expression: str) -> str:
    method = f"public object Execute(Fission.DotNet.Common.FissionContext c) => {expression};"
    return f"public class Only {{ {method} }}"


def project(framework: str = "net8.0", items: str = "", properties: str = "") -> str:
    return f"""
        <Project Sdk="Microsoft.NET.Sdk">
          <PropertyGroup><TargetFramework>{framework}</TargetFramework>{properties}</PropertyGroup>
          <ItemGroup>{items}</ItemGroup>
        </Project>
    """


class Deployer:
    """Applies a function with no entrypoint."""

    def __init__(self, hearth, name: str):
        self._hearth, self._name, self.objects = hearth, name, []

    def apply(self, code, field: str = "source", **spec) -> subprocess.CompletedProcess:
        package = manifests.package(self._name, ENVIRONMENT, code)
        package["spec"] |= {field: package["spec"].pop("deployment"), **spec}
        self.objects = [package, manifests.function(self._name, ENVIRONMENT), manifests.trigger(self._name)]
        return self._hearth.apply(*self.objects, check=False)

    def answer(self, code, field: str = "source", **spec) -> str:
        result = self.apply(code, field, **spec)
        assert result.returncode == 0, result.stderr
        return web.get(f"{self._hearth.gateway}/{self._name}").text

    def error(self, code, field: str = "source", **spec) -> str:
        result = self.apply(code, field, **spec)
        assert result.returncode == 1
        return result.stderr

    def build_log(self) -> str:
        return self._hearth.run("logs", "-n", self._hearth.namespace, "--build", self._name).stdout


@pytest.fixture(scope="module")
def environment(hearth):
    builder = {"image": IMAGE.replace("-env", "-builder")}
    manifest = manifests.image_environment(ENVIRONMENT, IMAGE, builder=builder, poolsize=0)
    hearth.apply(manifest)
    yield
    hearth.remove(manifest)


@pytest.fixture
def deployer(hearth, environment, name):
    own = Deployer(hearth, name)
    yield own
    hearth.remove(*reversed(own.objects))


def test_a_plain_project_needs_only_the_compiler_and_keeps_its_settings(deployer):
    items = """
        <Reference Include="Fission.DotNet.Common">
          <HintPath>./Fission.DotNet.Common.dll</HintPath>
        </Reference>
        <PackageReference Include="System.Text.Json" Version="8.0.0" />
    """
    code = """
        using System.Text.RegularExpressions;
        public partial class Only
        {
        #if NET6_0_OR_GREATER && RELEASE
            [GeneratedRegex("[a-z]+")] private static partial Regex Word();
        #endif
            public string Execute(Fission.DotNet.Common.FissionContext c) =>
                $"{Word().Match(File.ReadAllText($"{Folder}/data.txt"))} {GetType().Assembly.GetName().Name}";
            string Folder => Path.GetDirectoryName(GetType().Assembly.Location);
        }
    """
    settings = "<AssemblyName>Renamed</AssemblyName><ImplicitUsings>enable</ImplicitUsings>"
    files = {
        "App.csproj": project(items=items, properties=settings),
        "Only.cs": code,
        "data.txt": "12 apples",
        "obj/Stale.cs": "not C#",
    }
    assert deployer.answer(files) == "apples Renamed"
    assert "compiling Renamed.dll" in deployer.build_log()


def test_old_projects_in_several_languages_build_on_this_sdk(deployer):
    items = r"""
        <ProjectReference Include="..\Words\Words.vbproj" />
        <ProjectReference Include="/app/Fission.DotNet.Common/Fission.DotNet.Common.csproj" />
        <PackageReference Include="Microsoft.AspNetCore.App" />
    """
    tests = '<PackageReference Include="Microsoft.NET.Test.Sdk" Version="16.0.0" />'
    windows = "<PlatformTarget>x86</PlatformTarget><RuntimeIdentifier>win-x86</RuntimeIdentifier>"
    files = {
        "nuget.config": ABSENT_SOURCE,
        "global.json": '{"sdk": {"version": "2.1.500"}}',
        "App/App.csproj": project("netcoreapp2.1", items, windows),
        "App/Only.cs": returning("Words.Common.Hello"),
        "Words/Words.vbproj": project("netstandard2.0"),
        "Words/Common.vb": 'Public Module Common\nPublic ReadOnly Hello As String = "from VB"\nEnd Module',
        "Tests/Tests.csproj": project(items=tests + '<ProjectReference Include="../App/App.csproj" />'),
    }
    assert deployer.answer(files) == "from VB"
    log = deployer.build_log()
    assert "Words.vbproj: building for net" in log
    assert "App.csproj: building for any system in place of win-x86" in log
    assert "workload" not in log


def test_f_sharp_needs_no_project(deployer):
    code = """
        namespace Functions
        type Only() =
            member _.Execute(_: Fission.DotNet.Common.FissionContext) = task { return List.sum [ 1; 2 ] }
    """
    assert deployer.answer({"Only.fs": code, "nuget.config": ABSENT_SOURCE}) == "3"


def test_a_script_that_calls_dotnet_itself_gets_the_interface(deployer):
    files = {
        "build.sh": '#!/bin/sh\nexec dotnet publish -o "$DEPLOY_PKG"\n',
        "nuget.config": ABSENT_SOURCE,
        "App.csproj": project(items='<PackageReference Include="Fission.DotNet.Common" Version="9.9.9" />'),
        "Only.cs": returning('"scripted"'),
    }
    assert deployer.answer(files, buildcmd="./build.sh") == "scripted"


def test_of_two_projects_the_command_must_name_one(deployer):
    files = {"A/A.csproj": project(), "B/B.csproj": project(), "B/Only.cs": returning('"b"')}
    assert "which project is the function: A/A.csproj, B/B.csproj" in deployer.error(files)
    assert deployer.answer(files, buildcmd="build B/B.csproj") == "b"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ({"README.md": "words"}, "the source has no project, no .cs, .fs or .vb file, and no .dll"),
        ({"App.csproj": "<Project>", "Only.cs": ""}, "App.csproj is not valid XML"),
        (returning("missing"), "MyFunction.cs(1,"),
    ],
    ids=["no code", "bad project", "nameless file"],
)
def test_source_that_cannot_be_built_says_why(deployer, code, message):
    assert message in deployer.error(code)


def test_source_given_as_the_deployment_is_compiled_as_it_loads(deployer):
    assert "error CS0103" in deployer.error(returning("missing"), "deployment")
    assert deployer.answer(returning('"late"'), "deployment") == "late"


def compile_library(folder: Path, name: str, code: str, *references: str) -> bytes:
    sdk = sdk_folder()
    write_files(folder, {f"{name}.cs": code})
    options = [f"-reference:{it}" for it in (sdk / "ref/netstandard.dll", *references)]
    compiler = ["dotnet", sdk / "Roslyn/bincore/csc.dll", "-noconfig", "-target:library"]
    subprocess.run([*compiler, *options, f"{name}.cs"], cwd=folder, check=True)
    return (folder / f"{name}.dll").read_bytes()


def test_a_ready_made_deployment_gets_hearths_interface_and_its_own_newer_libraries(deployer, tmp_path):
    version = '[assembly: System.Reflection.AssemblyVersion("99.0")]\n'
    interface = (
        "namespace Fission.DotNet.Common { public class FissionContext { public string Namespace => null; } }"
    )
    newer = 'public static class Novelty { public static string Text => "newer in "; }'
    libraries = {
        "Fission.DotNet.Common.dll": compile_library(tmp_path, "Fission.DotNet.Common", version + interface),
        "System.Text.Json.dll": compile_library(tmp_path, "System.Text.Json", version + newer),
    }
    own = compile_library(tmp_path, "Ready", returning("Novelty.Text + c.Namespace"), *libraries)
    assert deployer.answer(libraries | {"Ready.dll": own}, "deployment").startswith("newer in languages-")
