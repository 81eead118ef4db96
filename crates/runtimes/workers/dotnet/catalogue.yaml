- &fission
  name: dotnet
  family: dotnet
  convention: fission
  title: .NET
  imageNames: [dotnet8-env]
  defaultImage: ghcr.io/fission/dotnet8-env
  minimumVersion: "8"
  extensions: [cs, fs, vb]
  dependencyFile: "*.csproj"
  isCompiled: true
  requestsPerInstance: 50
  toolchain:
    executables: [dotnet]
    probe:
      - sh
      - -ec
      - |-
        dotnet=$(readlink -f "$(command -v "$0")")
        root=${dotnet%/*}
        version=$("$dotnet" --list-runtimes | sed -n 's/^Microsoft.AspNetCore.App \([0-9.]*\).*/\1/p' | tail -n 1)
        [ -n "$version" ] || { echo "$dotnet has no ASP.NET Core runtime" >&2; exit 1; }
        printf '%s\n' "$version" "$dotnet" "$root"
        # conda's .NET finds ICU and the C++ library in the folder above its own.
        [ ! -d "$root/../../conda-meta" ] || echo "${root%/*}"
      - "{toolchain}"
    remedy: &remedy >-
      install the .NET SDK with the ASP.NET Core runtime and ICU
      (Ubuntu: apt install dotnet-sdk-8.0; conda-forge: dotnet-sdk and dotnet-aspnetcore)
  installer:
    manifests: [install.sh, src/]
    commands: [[sh, install.sh, "{toolchain}"]]
    remedy: *remedy
  command: ["{toolchain}", "{libraries}/Hearth.Worker.dll"]
  env:
    # No debugger's socket, pipes and thread.
    DOTNET_EnableDiagnostics: "0"
    # Mapping code twice slows each method's first call.
    DOTNET_EnableWriteXorExecute: "0"
    # 4 MiB between collections. The default is the size of the processor's cache, and stays resident.
    DOTNET_GCgen0size: "400000"
  startupVariables: ["DOTNET_*", "COMPlus_*", "CORECLR_*", TZ]
  builder:
    script: build.sh
    aliases: [dotnet]
    libraries: dotnet
    env:
      HEARTH_LIBRARIES: "{libraries}"
      NUGET_PACKAGES: "{cache}/packages"
      NUGET_HTTP_CACHE_PATH: "{cache}/http"
      # Holds the locks by which builds share the packages.
      NUGET_SCRATCH: "{cache}/scratch"
      DOTNET_EnableDiagnostics: "0"
      DOTNET_EnableWriteXorExecute: "0"
      # For scripts that call `dotnet` themselves. MSBuild reads variables as properties.
      CustomAfterMicrosoftCommonTargets: "{libraries}/Interfaces.targets"
      UseSharedCompilation: "false"
      MSBUILDDISABLENODEREUSE: "1"
      DOTNET_CLI_TELEMETRY_OPTOUT: "1"
      DOTNET_GENERATE_ASPNET_CERTIFICATE: "false"
      DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK: "true"
      DOTNET_NOLOGO: "1"
    passedVariables: ["NuGetPackageSourceCredentials_*", NUGET_CERT_REVOCATION_MODE]
    passedFiles:
      .nuget/NuGet/NuGet.Config: ["~/.nuget/NuGet/NuGet.Config"]

- <<: *fission
  name: dotnet-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  dependencyFile: project.csproj
  runtimeIds:
    - {id: dotnetcore, versions: ["2.0", "2.1", "2.2", "3.1", "8.0"]}
  allowsAnyOrigin: true
  command: ["{toolchain}", "{libraries}/Hearth.Worker.dll", --kubeless]
