namespace Hearth.Build;

/// <summary>Builds any project, with `dotnet publish`.</summary>
internal static class Publisher
{
    private static readonly string[] Settings =
    [
        // The worker loads assemblies, so nothing may turn them into a program.
        "UseAppHost=false", "SelfContained=false", "PublishSingleFile=false", "PublishTrimmed=false", "PublishAot=false",
        "GenerateDependencyFile=true",
        // These only advise, and take time or the network.
        "RunAnalyzers=false", "NuGetAudit=false", "EnableSourceControlManagerQueries=false",
    ];

    public static int Run(Project project, Source source, Sdk sdk, string result, string[] options) => sdk.Run(
        "dotnet.dll",
        [
            "publish", project.File, "--configuration", "Release", "--output", result, "--disable-build-servers", "-maxcpucount:1",
            $"-property:CustomAfterMicrosoftCommonTargets={Path.Join(AppContext.BaseDirectory, "Interfaces.targets")}",
            $"-property:PathMap={source.Folder}=.",
            .. Settings.Select(setting => $"-property:{setting}"),
            .. options,
        ],
        source);
}
