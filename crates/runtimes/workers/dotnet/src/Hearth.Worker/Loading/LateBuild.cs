using System.Diagnostics;

namespace Hearth.Worker;

/// <summary>Builds source that was deployed with no build, as Fission's image does.</summary>
internal static class LateBuild
{
    /// <summary>Returns the folder of the result.</summary>
    public static string Run(string code)
    {
        var source = WritableCopy(code);
        var result = WritableCopy(code);
        var builder = Path.Join(AppContext.BaseDirectory, "Hearth.Build.dll");
        var command = new ProcessStartInfo(Environment.ProcessPath!, [builder, source, result])
        {
            RedirectStandardOutput = true,
        };
        using var build = Process.Start(command)!;
        var log = build.StandardOutput.ReadToEnd();
        build.WaitForExit();
        Directory.Delete(source, recursive: true);
        if (build.ExitCode == 0)
        {
            return result;
        }
        var firstError = log.Split('\n').FirstOrDefault(line => line.Contains("error"));
        throw new LoadException($"{firstError ?? $"the function's build ended with status {build.ExitCode}"}\n{log}");
    }

    private static string WritableCopy(string folder)
    {
        var copy = Directory.CreateTempSubdirectory("build-").FullName;
        foreach (var file in Directory.EnumerateFiles(folder, "*", SearchOption.AllDirectories))
        {
            var target = Path.Join(copy, Path.GetRelativePath(folder, file));
            Directory.CreateDirectory(Path.GetDirectoryName(target)!);
            File.WriteAllBytes(target, File.ReadAllBytes(file));
        }
        return copy;
    }
}
