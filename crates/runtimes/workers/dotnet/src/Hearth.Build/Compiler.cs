namespace Hearth.Build;

/// <summary>Builds a plain project with the options that MSBuild would give the compiler.</summary>
internal static class Compiler
{
    private static readonly string[] ImplicitUsings =
    [
        "System",
        "System.Collections.Generic",
        "System.IO",
        "System.Linq",
        "System.Net.Http",
        "System.Threading",
        "System.Threading.Tasks",
    ];

    public static int Run(PlainProject project, Source source, Sdk sdk, string result)
    {
        if (project.Files is [])
        {
            throw new BuildException("the project's folder has no .cs file");
        }
        Console.WriteLine($"compiling {project.AssemblyName}.dll");
        var scratch = Directory.CreateTempSubdirectory("csc-").FullName;
        var (options, usings) = (Path.Join(scratch, "options.rsp"), Path.Join(scratch, "Usings.cs"));
        var hasUsings = project.Properties.GetValueOrDefault("ImplicitUsings") == "enable";
        File.WriteAllLines(usings, hasUsings ? ImplicitUsings.Select(name => $"global using global::{name};") : []);
        File.WriteAllLines(options, Options(project, source, sdk, result).Append(Quote(usings)));
        var status = sdk.Run("Roslyn/bincore/csc.dll", ["-noconfig", $"@{options}"], source);
        Directory.Delete(scratch, recursive: true);
        if (status == 0)
        {
            project.References.ForEach(file => File.Copy(file, Path.Join(result, Path.GetFileName(file)), overwrite: true));
            File.WriteAllText(Path.Join(result, $"{project.AssemblyName}.deps.json"), Manifest());
        }
        return status;
    }

    private static IEnumerable<string> Options(PlainProject project, Source source, Sdk sdk, string result)
    {
        var interfaces = Sdk.Interfaces.Select(name => Path.Join(AppContext.BaseDirectory, $"{name}.dll"));
        // Generators are slow to load, and only ever complete what is declared partial.
        var generators = project.Files.Any(file => File.ReadAllText(file).Contains("partial")) ? sdk.Generators() : [];
        return
        [
            "-nologo -nostdlib -utf8output -target:library -optimize -deterministic -debug:portable",
            "-nowarn:1701,1702,8981",
            $"-out:{Quote(Path.Join(result, $"{project.AssemblyName}.dll"))}",
            $"-pathmap:{Quote(source.Folder)}=.",
            $"-define:{string.Join(';', Symbols())}",
            $"-nullable:{project.Properties.GetValueOrDefault("Nullable", "disable")}",
            $"-langversion:{project.Properties.GetValueOrDefault("LangVersion", "default")}",
            .. sdk.FrameworkAssemblies.Concat(interfaces).Concat(project.References)
                .Select(file => $"-reference:{Quote(file)}"),
            .. generators.Select(file => $"-analyzer:{Quote(file)}"),
            .. project.Files.Select(Quote),
        ];
    }

    private static IEnumerable<string> Symbols() =>
    [
        $"TRACE;RELEASE;NET;NETCOREAPP;NET{Sdk.Major}_0",
        .. "1_0 1_1 2_0 2_1 2_2 3_0 3_1".Split(' ').Select(version => $"NETCOREAPP{version}_OR_GREATER"),
        .. Enumerable.Range(5, Sdk.Major - 4).Select(major => $"NET{major}_0_OR_GREATER"),
    ];

    /// <summary>It lists nothing, but marks the function's own assembly for the worker.</summary>
    private static string Manifest()
    {
        var target = $".NETCoreApp,Version=v{Sdk.Major}.0";
        return $$"""{ "runtimeTarget": { "name": "{{target}}" }, "targets": { "{{target}}": {} }, "libraries": {} }""";
    }

    private static string Quote(string path) => $"\"{path.Replace("\"", "\\\"")}\"";
}
