namespace Hearth.Build;

/// <summary>Builds any project, with `dotnet publish`.</summary>
internal static class Publisher
{
    private static readonly string[] Settings =
    [
        // The worker loads assemblies, so nothing may turn them into a program.
        "UseAppHost=false",
        "SelfContained=false",
        "PublishSingleFile=false",
        "PublishTrimmed=false",
        "PublishAot=false",
        "GenerateDependencyFile=true",
        // An assembly for another processor would not load.
        "PlatformTarget=AnyCPU",
        // These only advise, and take time or the network.
        "RunAnalyzers=false",
        "NuGetAudit=false",
        "EnableSourceControlManagerQueries=false",
    ];

    /// <summary>F# needs one package, which the SDK has, but NuGet would fail for want of its other sources.</summary>
    public static string[] Sources(List<Project> files, Sdk sdk) =>
        files.Any(file => file.File.EndsWith(".fsproj", StringComparison.Ordinal))
        && files.All(file => file.Named("PackageReference") is [])
            ? ["--source", sdk.FSharpPackages]
            : [];

    public static int Run(Project project, Source source, Sdk sdk, string result, string[] options) => sdk.Run(
        "dotnet.dll",
        [
            "publish",
            project.File,
            $"--output={result}",
            "--configuration=Release",
            "--disable-build-servers",
            "-maxcpucount:1",
            $"-property:CustomAfterMicrosoftCommonTargets={Path.Join(AppContext.BaseDirectory, "Interfaces.targets")}",
            $"-property:PathMap={source.Folder}=.",
            .. Settings.Select(setting => $"-property:{setting}"),
            .. options,
        ],
        source);
}
