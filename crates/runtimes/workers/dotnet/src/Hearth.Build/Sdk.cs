using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Hearth.Build;

/// <summary>The SDK of the .NET that runs this program, and so will run the function.</summary>
internal sealed class Sdk
{
    private readonly string _folder;
    private readonly string[] _packs;

    public Sdk()
    {
        _folder = Newest("sdk");
        _packs = [Newest("packs/Microsoft.NETCore.App.Ref"), Newest("packs/Microsoft.AspNetCore.App.Ref")];
        FrameworkAssemblies = [.. _packs.SelectMany(pack => Directory.GetFiles(Path.Join(pack, "ref", Framework), "*.dll"))];
    }

    public static int Major => Environment.Version.Major;
    public static string Framework => $"net{Major}.0";

    /// <summary>hearth's libraries for the platforms' interfaces, which lie beside this program.</summary>
    public static string[] Interfaces { get; } = ["Fission.DotNet.Common", "Kubeless.Functions"];

    public string[] FrameworkAssemblies { get; }
    public string FSharpPackages => Path.Join(_folder, "FSharp/library-packs");

    public IEnumerable<string> Generators() =>
        _packs.SelectMany(pack => Directory.GetFiles(Path.Join(pack, "analyzers/dotnet/cs"), "*.dll"));

    /// <summary>Runs one of its programs. `dotnet` itself would insist on the version in a global.json.</summary>
    public int Run(string program, IEnumerable<string> arguments, Source source)
    {
        var command = new ProcessStartInfo(Environment.ProcessPath!, arguments.Prepend(Path.Join(_folder, program)))
        {
            WorkingDirectory = source.Folder,
            RedirectStandardOutput = true,
            Environment =
            {
                ["DOTNET_NOLOGO"] = "1",
                ["DOTNET_CLI_TELEMETRY_OPTOUT"] = "1",
                ["DOTNET_GENERATE_ASPNET_CERTIFICATE"] = "false",
                ["DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE"] = "true",
                ["DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK"] = "true",
                ["MSBuildEnableWorkloadResolver"] = "false",
                // The programs end too soon to gain from a collector for servers, or from compiling their code anew.
                ["DOTNET_gcServer"] = "0",
                ["DOTNET_TieredPGO"] = "0",
                ["DOTNET_TC_CallCountThreshold"] = "ffff",
            },
        };
        using var process = Process.Start(command)!;
        while (process.StandardOutput.ReadLine() is { } line)
        {
            Console.WriteLine(line.Replace(source.Folder + "/", ""));
        }
        process.WaitForExit();
        return process.ExitCode;
    }

    private static string Newest(string below)
    {
        var folder = Path.GetFullPath(Path.Join(RuntimeEnvironment.GetRuntimeDirectory(), "../../..", below));
        var versions = Directory.Exists(folder) ? Directory.GetDirectories(folder, $"{Major}.*") : [];
        return versions.MaxBy(version => Version.TryParse(Path.GetFileName(version), out var number) ? number : new Version())
            ?? throw new BuildException($"{folder} has no version {Major}: install the .NET {Major} SDK");
    }
}
