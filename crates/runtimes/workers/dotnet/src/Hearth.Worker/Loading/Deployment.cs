using System.IO.Compression;

namespace Hearth.Worker;

/// <summary>Finds the assemblies in a function's code, whatever form that has.</summary>
internal static class Deployment
{
    private const string Manifest = ".deps.json";

    /// <summary>The paths of those that may hold the function, the likeliest first. They are in one folder.</summary>
    public static List<string> Assemblies(string code)
    {
        if (File.Exists(code))
        {
            return Assemblies(Unpack(code));
        }
        if (!Directory.Exists(code))
        {
            throw new LoadException($"there is no code at {code}");
        }
        if (Published(code, SearchOption.TopDirectoryOnly) is { } atTop)
        {
            return atTop;
        }
        if (Published(code, SearchOption.AllDirectories) is { } below)
        {
            return below;
        }
        var files = Directory.GetFiles(code, "*", SearchOption.AllDirectories);
        if (files.Any(file => Path.GetExtension(file) is ".cs" or ".fs" or ".vb"))
        {
            return Published(LateBuild.Run(code), SearchOption.TopDirectoryOnly)
                ?? throw new LoadException("the function's project made no assembly");
        }
        return InShallowestFolder(files.Where(IsUsersAssembly))
            ?? throw new LoadException("the function's code has no .dll of its own, and no .cs, .fs or .vb file");
    }

    /// <summary>`dotnet publish` writes a manifest for the project's own assembly, and none for its dependencies.</summary>
    private static List<string>? Published(string folder, SearchOption depth)
    {
        var manifests = Directory.GetFiles(folder, "*" + Manifest, depth);
        var main = InShallowestFolder(manifests.Select(file => file[..^Manifest.Length] + ".dll").Where(IsUsersAssembly));
        return main?.Union(Directory.GetFiles(Path.GetDirectoryName(main[0])!, "*.dll").Where(IsUsersAssembly)).ToList();
    }

    private static List<string>? InShallowestFolder(IEnumerable<string> files) => files
        .Order(StringComparer.Ordinal)
        .GroupBy(Path.GetDirectoryName)
        .MinBy(folder => folder.Key.AsSpan().Count('/'))
        ?.ToList();

    private static bool IsUsersAssembly(string file) =>
        file.EndsWith(".dll", StringComparison.Ordinal)
        && !FunctionContext.IsAlwaysShared(Path.GetFileNameWithoutExtension(file))
        && File.Exists(file);

    /// <summary>Makes a folder of a file with no name: a zip, an assembly or C#.</summary>
    private static string Unpack(string file)
    {
        var folder = Directory.CreateTempSubdirectory("code-").FullName;
        var start = new byte[4];
        using (var stream = File.OpenRead(file))
        {
            stream.ReadAtLeast(start, start.Length, throwOnEndOfStream: false);
        }
        if (start is [(byte)'P', (byte)'K', 3, 4])
        {
            ZipFile.ExtractToDirectory(file, folder);
        }
        else
        {
            File.Copy(file, Path.Join(folder, start is [(byte)'M', (byte)'Z', ..] ? "MyFunction.dll" : "MyFunction.cs"));
        }
        return folder;
    }
}
