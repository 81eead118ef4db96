using System.Xml.Linq;

namespace Hearth.Build;

/// <summary>Makes a project one for this SDK, which needs NuGet only for what nothing here supplies.</summary>
internal static class Retargeting
{
    private static readonly string[] Frameworks =
        ["Microsoft.AspNetCore.App", "Microsoft.AspNetCore.All", "Microsoft.NETCore.App", "NETStandard.Library"];

    public static void Apply(Project project, Sdk sdk)
    {
        foreach (var target in project.Named("TargetFramework").Concat(project.Named("TargetFrameworks")))
        {
            if (target.Value.Trim() != Sdk.Framework && !target.Value.Split(';').All(IsNewer))
            {
                Console.WriteLine(
                    $"{Path.GetFileName(project.File)}: building for {Sdk.Framework} in place of {target.Value}");
                target.Name = target.Name.Namespace + "TargetFramework";
                target.Value = Sdk.Framework;
            }
        }
        // One would keep only that system's native libraries. Without it, the worker chooses among them all.
        foreach (var system in project.Named("RuntimeIdentifier").Concat(project.Named("RuntimeIdentifiers")))
        {
            Console.WriteLine($"{Path.GetFileName(project.File)}: building for any system in place of {system.Value}");
            system.Remove();
        }
        project.Named("RuntimeFrameworkVersion").Remove();
        project.Named("FrameworkReference").Where(item => Frameworks.Contains(Project.Include(item))).Remove();
        project.Named("Reference").Concat(project.Named("ProjectReference")).Where(IsInterface).Remove();
        var supplied = project.Named("PackageReference").Where(item => IsInterface(item) || IsInFramework(item, sdk));
        foreach (var package in supplied)
        {
            Console.WriteLine($"{Path.GetFileName(project.File)}: {Project.Include(package)} is supplied without NuGet");
            package.Remove();
        }
    }

    /// <summary>The SDK says best why it cannot build for these.</summary>
    private static bool IsNewer(string framework) =>
        framework.Trim() is ['n', 'e', 't', .. var number]
            && Version.TryParse(number, out var version) && version.Major > Sdk.Major;

    /// <summary>By name, by an assembly's full name, or by the path of an assembly or a project.</summary>
    private static bool IsInterface(XElement item)
    {
        var name = Path.GetFileName(Project.Include(item).Split(',')[0]).Replace(".dll", "").Replace(".csproj", "");
        return Sdk.Interfaces.Contains(name, StringComparer.OrdinalIgnoreCase);
    }

    private static bool IsInFramework(XElement package, Sdk sdk)
    {
        var name = Project.Include(package);
        var version = package.Attribute("Version")?.Value
            ?? package.Element(package.Name.Namespace + "Version")?.Value ?? "";
        return Frameworks.Contains(name, StringComparer.OrdinalIgnoreCase)
            || (int.TryParse(version.Split('.')[0], out var major)
                && major <= Sdk.Major
                && sdk.FrameworkAssemblies.Select(Path.GetFileNameWithoutExtension)
                    .Contains(name, StringComparer.OrdinalIgnoreCase));
    }
}
