"""Small invented files in the shapes that publishers use, each with the links that it must give."""

import json
import random
from collections import Counter
from itertools import pairwise

import pytest
from generated_taxonomies import outcome

from taxolearn import Taxonomy, read_examples
from taxolearn._io.taxonomies import columns, read_taxonomy
from taxolearn._runtime.errors import InputError

URI = "http://example.org/"
HARPS = [{"id": "m", "name": "Music"}, {"id": "s", "name": "Strings"}, {"id": "h", "name": "Harps"}]
STOCK = [{"id": "a", "text": "All", "parent": "#"}, {"id": "31", "text": "Kites", "parent": "a"}]

# Each chain of ids runs downward.
SHAPES = {
    "envelope.json": (json.dumps({"listCode": "T3", "listName": "Toys", "results": STOCK}), "a>31"),
    "named-envelope.json": (json.dumps({"id": "T3", "text": "Toys", "items": STOCK}), "a>31"),
    "deep-envelope.json": (json.dumps({"status": "ok", "data": {"results": STOCK}}), "a>31"),
    "by-id.json": ('{"a": {"name": "All", "parent": null}, "31": {"name": "Kites", "parent": "a"}}', "a>31"),
    "ancestors.json": (json.dumps([r | {"path": HARPS[: n + 1]} for n, r in enumerate(HARPS)]), "m>s>h"),
    "ancestors-and-children.json": (
        json.dumps([r | {"path": HARPS[: n + 1], "subs": HARPS[n + 1 : n + 2]} for n, r in enumerate(HARPS)]),
        "m>s>h",
    ),
    "id-paths.csv": ("id,name,path\n7,Music,7\n3,Strings,7/3\n9,Harps,7/3/9", "7>3>9"),
    "children.csv": ("id,name,children\nm,Music,s;b\ns,Strings,h\nb,Brass,\nh,Harps,", "m>s>h m>b"),
    "parent-names.csv": ("id,name,parent\n7,Music,\n3,Other,Music\n8,Games,\n9,Other,Games", "7>3 8>9"),
    "unknown-headings.csv": ("sleutel,ouder,omschrijving\n7,,Music\n3,7,Strings\n9,3,Harps", "7>3>9"),
    "run-together.csv": (
        "PARENTKIND,PARENTID,CHILDID,CHILDKIND\ngroup,node_1,node_2,group\ngroup,node_2,node_3,job\n"
        "job,node_3,node_4,job\ngroup,node_6,node_7,job",
        "node_1>node_2>node_3>node_4 node_6>node_7",
    ),
    "links-with-names.csv": (
        "conceptUri,conceptLabel,broaderUri,broaderLabel\nu:s,Strings,u:m,Music\nu:h,Harps,u:s,Strings",
        "u:m>u:s>u:h",
    ),
    "placeholders.csv": (
        "code,text\n21-XX,Baking\n21-01,Books\n21-33,Surveys\n21Axx,Bread\n21A10,Flat\n21A15,Sour",
        "21-XX>21-01 21-XX>21-33 21-XX>21Axx>21A10 21Axx>21A15",
    ),
    "x-as-a-letter.csv": ("code,text\nT3,Harm\nT3.0X,Drugs\nT3.0X1,By chance", "T3>T3.0X>T3.0X1"),
    "dashed-outline.csv": ("code,name\nk,Kites\nk-1,Box\nk-1-1,Silk\nk-1-12,Paper", "k>k-1>k-1-1 k-1>k-1-12"),
    "short-first-row.csv": (
        "1,Boats,,\n52,Boats,Canoes,Open\n7,Boats,Canoes,\n19,Family,,\n23,Family,Group,Tents\n4,Family,Group,",
        "1>7>52 19>4>23",
    ),
    "metadata.csv": (
        "type,uri,preferredLabel,status,inScheme,description\n"
        + "".join(f"Job,u:{n},job {n},approved,{'ab'[n % 2]} set,It is job {n}.\n" for n in (5, 2, 8, 3)),
        "u:5 u:2 u:8 u:3",
    ),
    "groups.csv": (
        "uri,tradeGroup,label\nu:1,74,a\nu:2,75,b\nu:3,74,c\nu:4,74,d",
        "74>u:1 75>u:2 74>u:3 74>u:4",
    ),
    "codes-and-links.csv": (
        "SOURCEURI,GROUPCODE,CODE,PREFERREDLABEL,DESCRIPTION,LICENCELINK\n"
        + "".join(
            f"{URI}{n},74,{c},job {n},It is {c}.,{URI}{n % 2}x\n"
            for n, c in enumerate(["74.1", "74.1.1", "74.2"])
        ),
        "74.1>74.1.1 74.2",
    ),
    "codes-beside-notes.csv": (
        "conceptType,conceptUri,iscoGroup,preferredLabel,status,regulatedProfessionNote,code\n"
        + "".join(
            f"Job,{URI}{7 * n % 11}k,{code[:4]},job {n},released,{URI}{'un' * (n % 3 > 0)}regulated,{code}\n"
            for n, code in enumerate(
                ["2654.1.7", "8121.4", "2654.1", "8121.4.2", "2654.1.12", "8121.4.2.1", "0110.3", "2654.10"]
            )
        ),
        "2654.1>2654.1.7 2654.1>2654.1.12 8121.4>8121.4.2>8121.4.2.1 0110.3 2654.10",
    ),
    "digits-between-dots.csv": (
        "code,name\n43,Toys\n43.1,Kites\n43.11,Box\n43.11.1,Silk\n43.11.12,Red\n43.2,Tops\n43.20,Tin",
        "43>43.1>43.11>43.11.1>43.11.12 43>43.2>43.20",
    ),
    "unrelated-leaves.tsv": (
        "10000000\tpets\n10100000\ttanks\n10101500\tglass\n10000412\tcorner\n10003377\ttall\n"
        "62000000\tpaper\n62050000\tpens\n62050100\tink\n10001903\tdip",
        "10000000>10100000>10101500>10000412 10101500>10003377 62000000>62050000>62050100>10001903",
    ),
    "depths-over-codes.csv": (
        "level,code,name\n1,10,a\n2,101,b\n3,1011,c\n3,1019x,d\n3,1077,e",
        "10>101>1011 101>1019x 101>1077",
    ),
    "dashed-names.csv": ("code,name\nq7,Animals\nb2,- Horses\nz9,- - Foals\nc4,- Asses", "q7>b2>z9 q7>c4"),
    "family.txt": (
        "Top\tSPORT\tARTS\nSPORT\tS1\tS2\tS3\nS1\tS11",
        "Top>SPORT>S1>S11 Top>ARTS SPORT>S2 SPORT>S3",
    ),
    "family-words.txt": (
        "top sport arts\nsport golf polo\narts jazz",
        "top>sport>golf sport>polo top>arts>jazz",
    ),
    "child-first.txt": ("a1 a\na2 a\na top\nb top", "top>a>a1 a>a2 top>b"),
    "code-levels.csv": ("1,20,7\n1,20,8\n1,30,9\n1,30,5", "1>20>7 20>8 1>30>9 30>5"),
    "uris.tsv": (f"{URI}s48\tkites\n{URI}s3\tbells\n{URI}s91\tmaps", f"{URI}s48 {URI}s3 {URI}s91"),
    "stray-cell.tsv": (
        f"<{URI}48>\tbells\n<{URI}3>\tdrums\tx\n<{URI}91>\tbells\n<{URI}7>\tmaps",
        f"{URI}48 {URI}3 {URI}91 {URI}7",
    ),
    "repeated-path.csv": (
        "category_id,category\n4,pots > clay\n5,pots\n9,pots > clay\n2,pots > tin",
        "5>4 5>2",
    ),
    "repeated-rows.csv": (
        "code,name,dose,unit,route,note\nA,Kites,NA,NA,NA,NA\nA01,Box,NA,NA,NA,NA\nA01A,Silk,NA,NA,NA,NA\n"
        "A01A1,red,1.1,mg,O,thin\nA01A1,red,2,g,P,NA\nA01A2,blue,NA,NA,NA,NA",
        "A>A01>A01A>A01A1 A01A>A01A2",
    ),
    "guarded-codes.csv": (
        'Family,Code,Title\n="01",="01",Kites\n="01",="01.10",Box\n="01",="01.1001",Silk',
        "01>01.10>01.1001",
    ),
    "aliases.json": (
        '[{"alias": "box", "title": "Box", "parents": ["k", "g"]}, {"alias": "k"}, {"alias": "g"}]',
        "k>box g>box",
    ),
    "subtypes.csv": (
        'id,label,subTypeOf,subTypes\nu:b,Box,"u:k, u:g",\nu:k,Kite,,u:b\nu:g,Gift,,u:b',
        "u:k>u:b u:g>u:b",
    ),
    "upward-pairs.csv": (
        "topic_id,topic_name,field_id,field_name,link\n"
        + "".join(f"{n},Topic {n},{n // 102},Field {n // 102},{URI}{n}\n" for n in range(102, 106)),
        "1>102 1>103 1>104 1>105",
    ),
    "fixed-width.txt": (
        "001 A00    0 Torn sail    Sail\n002 A001   1 Torn left    Left\n003 A01    0 Snapped      Line\n"
        "004 A0100  1 Snapped tail Tail",
        "A00>A001 A01>A0100",
    ),
    "keyed-fields.txt": (
        "".join(
            f"parent: {a:6}child: {b:6}about: {b} toys\n"
            for a, b in pairwise(["None", "Top", "K", "K11", "K7"])
        ),
        "Top>K>K11>K7",
    ),
    "dump.dmp": (
        "".join(
            f"{a}\t|\t{b}\t|\t\t|\t{a % 2}\t|\n" for a, b in [(1, 1), (2, 131), (6, 2), (9, 2), (131, 1)]
        ),
        "1>131>2>6 2>9",
    ),
    "stepped-pairs.csv": ("A,Farms,,\n,01,Crops,\n,,07,Rice\nB,Mines,,\n,06,Coal,", "A>01>07 B>06"),
    "unheaded-depths.tsv": (
        "K\t\tKites\nK1/00\t0\tBox\nK1/02\t1\tSilk\nK1/022\t2\tRed\nK1/04\t2\tBlue\nK1/041\t3\tNavy\nK1/06\t1\tTin",
        "K>K1/00>K1/02>K1/022 K1/02>K1/04>K1/041 K1/00>K1/06",
    ),
    "names-by-code.json": ('{"01": "Food", "011": "Fruit", "02": "Tools"}', "01>011 02"),
    "parent-by-child.json": ('{"Fruit": "Food", "Nuts": "Food", "Fig": "Fruit"}', "Food>Fruit>Fig Food>Nuts"),
    "several-lists.json": (
        '{"licenses": [{"id": 1}], "categories": [{"id": 1, "name": "kite", "supercategory": "toy"}]}',
        "toy>1",
    ),
    "remarks.csv": ("k7,kites,new\nk2,bells,ok\nk9,maps,new\nk44,inks,ok", "k7 k2 k9 k44"),
    "response.json": (
        '{"meta": {"code": 200}, "response": {"items": [{"id": "a", "subs": [{"id": "b"}]}]}}',
        "a>b",
    ),
    "wrapped-nodes.json": (
        '{"treeId": 9, "rootNode": {"category": {"id": "a"}, "childNodes": '
        '[{"category": {"id": "b"}, "isLeafNode": true}]}}',
        "a>b",
    ),
    "grouped-records.json": (
        '[{"name": "G", "items": [{"id": "a"}, {"id": "b", "parent_id": "a"}]}]',
        "G>a>b",
    ),
    "lists.json": ('[["Toys", "Kites"], ["Toys", "Tops"], ["Kites", "Box"]]', "Toys>Kites>Box Toys>Tops"),
    "lettered.txt": ("A. Books\nA.1 Guides\nB. Parts\nB.1 Chips", "A.>A.1 B.>B.1"),
    "attributes.csv": (
        "a code,a title,b code,b title,c code,c title,attribute code,attribute title\n"
        + "".join(f"7,Toys,71,Kites,{c},Kind {c},{a},Size {a}\n" for c in (15, 18) for a in (201, 202)),
        "7>71>15 71>18",
    ),
    "keys.txt": ("H.BEL\tbell tower\nH.BELS\tbell towers\nA.KT\tkite field", "H.BEL H.BELS A.KT"),
    "numbered.txt": ("/a/attic 0\n/a/arena/rodeo 1\n/b/hay_barn 2", "0 1 2"),
    "numbered-from-one.txt": ("attic 1\nhay barn 2\nshop 3", "1 2 3"),
    "unshared-pairs.txt": ("7 1.Gull\n3 2.Hawk\n9 3.Wren", "7 3 9"),
    "bare-placeholders.csv": (
        "code,text\n21-XX,Baking\n21Axx,Bread\n21Bxx,Buns\n21Cxx,Cakes\n21C05,Sponge",
        "21-XX>21Axx 21-XX>21Bxx 21-XX>21Cxx>21C05",
    ),
    "paths-beside-children.json": (
        json.dumps([HARPS[0] | {"path": HARPS[:1], "subs": [{"id": "b"}]}, HARPS[2] | {"path": HARPS}]),
        "m>s>h m>b",
    ),
    "headings-recur.csv": (
        "Description,Section,Division,Group,Row is a\nLand,A,na,na,Section\nFarms,A,01,na,Division\n"
        "Herds,A,01,012,Group\nWorks,B,na,na,Section",
        "A>01>012 B",
    ),
    "key-beside-codes.csv": ("GOODS,URI,Name\n01,7311,Pets\n0101,7312,Cats\n02,7488,Meat", "01>0101 02"),
    "row-numbers-and-na.csv": (
        "name,code\nblank,NA\n" + "".join(f"hat {chr(97 + n)},{n}\n" for n in range(25)),
        " ".join(["NA", *map(str, range(25))]),
    ),
    "serial-and-later-ids.csv": (
        "id,name\n" + "".join(f"{n},hat {chr(97 + n)}\n" for n in range(1, 25)) + "v9i3On,cap",
        " ".join([*map(str, range(1, 25)), "v9i3On"]),
    ),
    "ranks-as-keys.json": (
        '{"sections": [{"section": "a", "description": "Land", "divisions": [{"division": "01"}]}]}',
        "a>01",
    ),
    "names.txt": ("kites\nbells\nmaps", "kites bells maps"),
    "names.csv": ("label\nkites\nbells", "kites bells"),
}


def links(taxonomy):
    return {node: set(taxonomy.parents(node)) for node in taxonomy}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_its_links(file, name):
    text, chains = SHAPES[name]
    chains = [chain.split(">") for chain in chains.split()]
    expected = Taxonomy.from_edges(edge for c in chains for edge in zip([None, *c], c, strict=False))
    found = read_taxonomy(path := file(name, text))
    assert links(found.taxonomy) == links(expected)
    assert Taxonomy.read(path, **found.options) == found.taxonomy


def test_names_are_not_links_or_sentences(file):
    taxonomy = Taxonomy.read(file("t.csv", SHAPES["codes-and-links.csv"][0]))
    assert (taxonomy.name("74.2"), taxonomy.description("74.2")) == ("job 2", "It is 74.2.")


@pytest.mark.parametrize(
    ("name", "label", "node"), [("repeated-path.csv", "9", "4"), ("codes-and-links.csv", f"{URI}2", "74.2")]
)
def test_a_second_id_works_as_a_label(file, tmp_path, name, label, node):
    Taxonomy.read(file(name, SHAPES[name][0])).write(tmp_path / "again.csv")
    taxonomy = Taxonomy.read(tmp_path / "again.csv")
    assert read_examples(file("rows.csv", f"text,label\na,{label}"), taxonomy=taxonomy).y == [node]


@pytest.mark.parametrize("density", [0.2, 0.7])
def test_serial_numbers_with_gaps_spell_nothing(file, density):
    numbers = random.Random(0).sample(range(1, 2000), int(2000 * density))
    taxonomy = Taxonomy.read(file("t.csv", "id,name\n" + "".join(f"p{n},Topic {n}\n" for n in numbers)))
    assert len(taxonomy.roots) == len(numbers)


def test_two_readings_stop_and_show_what_each_gives(file):
    path = file("t.txt", "1 2 3\n3 4 5")
    with pytest.raises(
        InputError, match=r"(?s)format children.*'1 > 3 > 4'.*format edges.*'1 > 2 > 3 > 4 > 5'"
    ):
        Taxonomy.read(path)
    assert Taxonomy.read(path, format="children").parents(3) == ("1",)
    assert Taxonomy.read(path, format="edges").parents(3) == ("2",)


def test_a_flag_wins(file):
    path = file("t.csv", "code,parent,name,Level 1\n1,,Food,Shop\n11,,Nuts,Shop\n2,1,Salt,Shop")
    assert Taxonomy.read(path).roots == ("1", "11")
    assert Taxonomy.read(path, format="codes").roots == ("1", "2")
    assert Taxonomy.read(path, format="flat").roots == ("1", "11", "2")
    assert Taxonomy.read(path, level="Level 1").roots == ("Shop",)


@pytest.mark.parametrize(
    "text",
    [
        "- name: Food\n  children:\n  - name: Nuts\n  - name: Salt",
        "<li>Food</li>\n<li>Nuts</li>",
        "Kites\n  101 102 103 104 105 106\nTops\n  201 202 203 204 205 206",
        "# Food\n- Nuts\n- Salt",
    ],
)
def test_markup_is_no_list_of_names(file, text):
    with pytest.raises(InputError, match="No hierarchy"):
        Taxonomy.read(file("t.txt", text))


def test_mac_roman(file):
    text = "id,name\na,Soufflés\nb,Jalapeño dips\nc,Canapés\nd,Purée jars"
    assert Taxonomy.read(file("t.csv", text.encode("mac_roman"))).name("a") == "Soufflés"


def test_too_many_rows_are_refused_before_the_rest_is_read(file, monkeypatch):
    monkeypatch.setattr(columns, "MAX_NODES", 10)
    text = "id,parent\n" + "".join(f"{n},\n" for n in range(5000)) + "a,row,that,is,never,reached"
    with pytest.raises(InputError, match=r"line 12.*at most 10 rows"):
        Taxonomy.read(file("t.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        '{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": "a", "target": "b"}]}',
        '{"graphs": [{"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"sub": "b", "obj": "a"}]}]}',
    ],
)
def test_a_graphs_links_are_not_passed_over(file, text):
    with pytest.raises(InputError, match=r"links|no id or name"):
        Taxonomy.read(file("t.json", text))


def test_an_envelope_is_no_root_where_flags_name_the_keys(file):
    text = '{"items": [{"value": "Food", "alias": "f", "children": [{"value": "Bread", "alias": "f1"}]}]}'
    assert links(Taxonomy.read(file("t.json", text), id="alias", name="value")) == {"f": set(), "f1": {"f"}}


@pytest.mark.parametrize(
    ("text", "message", "flags", "n_roots"),
    [
        (
            "Level 1,code,Level 2\n"
            + "".join(f"{'ab'[n % 2]}x,7{'.1' * n},job {'abcde'[n]}\n" for n in range(5)),
            "format levels.*format codes --taxonomy-id code",
            {"format": "codes"},
            1,
        ),
        (
            "level,id,name\n1,k,Kites\n1,t,Tops\n2,b,Box\n2,s,Silk",
            "flat.*follows 'level'",
            {"format": "flat"},
            4,
        ),
        (
            "code,name\nA,Land\nB,Works\n01,Farms\n011,Fields\n10,Mills\n101,Flour",
            "'A', 'B'.*nothing",
            {"format": "codes"},
            4,
        ),
    ],
)
def test_evidence_that_disagrees_stops_the_reading(file, text, message, flags, n_roots):
    with pytest.raises(InputError, match=f"(?s)evidence disagrees.*{message}"):
        Taxonomy.read(file("t.csv", text))
    assert len(Taxonomy.read(file("t.csv", text), **flags).roots) == n_roots


def test_the_summary_says_what_was_left_unused(file):
    found = read_taxonomy(
        file("t.csv", "code,name,Grade\n01,Farms,3\n011,Fields,3\nSource: our own list of 2020.,,")
    )
    assert found.summary.endswith("No category stands on line 4. Not used: 'Grade'.")


def test_a_generated_tree_comes_back_or_the_reading_stops(tmp_path):
    outcomes = Counter(outcome(seed, tmp_path) for seed in range(250))
    assert (outcomes["misread"], outcomes["read"] >= 0.95 * 250) == (0, True)
