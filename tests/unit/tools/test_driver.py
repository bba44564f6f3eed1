import pytest

from felloe.tools.scripts.driver import expand_response_files, fit_to_target, translate_for_zig


@pytest.mark.parametrize(
    ("given", "kept", "dropped"),
    [
        ("-O3 -march=native -mcpu=native+sve -mavx2", "-O3 -mavx2", "-march=native -mcpu=native+sve"),
        ("-I /usr/include/x -I/usr/includes -I.", "-I/usr/includes -I.", "-I/usr/include/x"),
        (
            "-L/usr/lib/../lib64 -isystem /opt/homebrew/include",
            "",
            "-L/usr/lib/../lib64 -isystem/opt/homebrew/include",
        ),
        ("-arch x86_64 -stdlib=libc++ -mmacosx-version-min=10.7 a.o -lstdc++", "a.o", ""),
        ("-shared -Wl,-rpath,/libs/lib -Wl,-rpath,$ORIGIN", "-shared -Wl,-rpath,$ORIGIN", ""),
        ("-shared -Wl,-rpath -Wl,/libs/lib -lm", "-shared -lm", ""),
        ("a.o -Wl,-rpath,/libs/lib", "a.o -Wl,-rpath,/libs/lib", ""),
    ],
)
def test_what_ties_a_wheel_to_this_machine_is_dropped(given, kept, dropped):
    assert fit_to_target(given.split(), "/libs") == (kept.split(), dropped.split())


@pytest.mark.parametrize(
    ("given", "translated"),
    [
        ("-bundle a.o -bundle_loader python", "-shared a.o"),
        ("-O2 -flto -flto=thin -mtune=apple-m1", "-O2"),
        ("-march=armv8-a+crc", "-mcpu=apple_m1+v8a+crc"),
        ("-march=armv8.6-a+fp16+nosve+sve2-bitperm", "-mcpu=apple_m1+v8_6a+fullfp16+sve2_bitperm"),
        ("-mcpu=apple-m2", "-mcpu=apple_m2"),
        ("-march=x86-64-v3 -march=core-avx2", "-mcpu=x86_64_v3 -mcpu=haswell"),
        ("-Wl,-exported_symbol -Wl,_f -Wl,-x,-U,_g a.o", "-Wl,-x a.o"),
        ("-Xlinker -U -Xlinker _g -Xlinker -rpath -Xlinker a,b", "-Wl,-rpath -Xlinker a,b"),
        ("-Wl,-flat_namespace -undefined suppress", "-Wl,-undefined -Wl,dynamic_lookup"),
        ("-Wl,-current_version,2.1", "-Wl,-current_version -Wl,2.1.0"),
        ("a.a -Wl,-all_load b.a", "-Wl,--whole-archive a.a b.a -Wl,--no-whole-archive"),
        ("-Wl,-invented", "-Wl,-invented"),
    ],
)
def test_apples_flags_are_spelled_as_zig_wants_them(given, translated):
    assert translate_for_zig(given.split()) == translated.split()


def test_response_files_are_read_and_an_install_name_is_not(tmp_path):
    (tmp_path / "outer").write_text('-shared "a b.o"\r\n@inner\n')
    (tmp_path / "inner").write_text("-DX='\"y\"' c\\ d.o")
    words = expand_response_files(["@outer", "-install_name", "@rpath/x"])
    assert words == ["-shared", "a b.o", '-DX="y"', "c d.o", "-install_name", "@rpath/x"]
