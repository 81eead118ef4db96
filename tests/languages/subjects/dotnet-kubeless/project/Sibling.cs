public static class Sibling
{
    public static string Text => "from another file";
}
