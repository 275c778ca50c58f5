"""Random Jinja templates, over the variables of `jinja_chats.VALUES_CHAT`.

Each rule lists forms, with ` ;; ` or a line break between them. In a form, `«rule»` is filled from
that rule. Most values have the type that their place expects, and a few have any type.
"""

import random
import re

# The forms that end a recursion.
LEAVES = {
    "text": r"""
        s ;; s ;; messages[0].content ;; '' ;; ' ' ;; 'a' ;; 'b' ;; 'é' ;; "it's" ;; 'a,b,,c' ;; ','
        '</think>' ;; '<&>' ;; 'aaa' ;; 'aa' ;; ' a  b\tc\n' ;; 'a\nb\n\nc\n'
        'a\r\nb\x0bc\x1c\x85' ;; 'ß ǆx ﬁn ŉ' ;; 'ΑΣ Σ aΣb' ;; 'İı' ;; 'AB1' ;; 'ab c'
        "o'neil (mc-do) [x" ;; '12' ;; ' -1_0 ' ;; '1.5e3' ;; '+7' ;; '٣' ;; '1__0' ;; 'inf'
        '\xa0\u200b\U000e0001\0' ;; '\101\q\é\'"' ;; 'x' "y" ;; 'role' ;; 'items' ;; ('<i>'|safe)
        ('a&b'|e) ;; bos_token
    """,
    "int": """
        0 ;; 1 ;; 1 ;; 2 ;; 2 ;; 3 ;; 5 ;; 8 ;; 13 ;; -1 ;; -2 ;; -4 ;; n ;; true ;; false ;; 0x1_f
        0b11
    """,
    "number": """
        «int» ;; «int» ;; f ;; big ;; 0.0 ;; -0.0 ;; 1.0 ;; 0.1 ;; 2.5 ;; -1.5 ;; 2.675 ;; 1e16
        1e15 ;; 0.0001 ;; 1_0.5E-7 ;; 2.98023223876953125e-8 ;; 9007199254740993
        9007199254740992.0
    """,
    "list": """
        xs ;; words ;; rows ;; rows ;; messages ;; [] ;; () ;; (1,) ;; (1, 2) ;; [1, 2]
        [[2, 'a'], [1, 'b']]
    """,
    "dict": """
        d ;; d ;; {} ;; rows[1] ;; messages[1] ;; {1: 'a', 1.0: 'b', none: 0.5} ;; {(1, 2): 3}
    """,
    "bool": "true ;; false ;; True ;; add_generation_prompt",
    "any": """
        «text» ;; «number» ;; «list» ;; «dict» ;; «bool» ;; none ;; nothing ;; d.nothing ;; tools
    """,
    "statement": "a ;; {{ «variable» }} ;; {% set «variable» = «int» %} ;; {{ ns.a }}",
    "pass": "{{ loop.«progress» }}, ;; {{ x }} ;; {% set ns.a = ns.a + 1 %}",
}

BRANCHES = {
    "text": """
        («text» + «text») ;; («any» ~ «any») ;; («text» * «int») ;; «text»«slice» ;; «text»[«int»]
        «text».«case»() ;; («text»|«text_filter») ;; («any»|«text_filter») ;; «text».«strip»()
        «text».«strip»(«text») ;; («text»|trim(«text»)) ;; «text».replace(«text», «any», «int»)
        «text».replace(«text», «text») ;; («any»|replace(«any», «any», count=«int»))
        «text».removeprefix(«text») ;; «text».removesuffix(«text») ;; «text».join(«list»)
        «text».«justify»(«int», «text») ;; «text».«justify»(«int») ;; «text».zfill(«int»)
        («list»|join(«text»)) ;; («list»|join(attribute=«attribute»)) ;; («text»|center(«int»))
        («text»|indent) ;; («text»|indent(«int», «bool», blank=«bool»))
        («text»|indent(«text», true)) ;; («text»|truncate(«int», «bool», «text», «int»))
        («text»|truncate(9)) ;; («any»|tojson(«int»))
        («any»|tojson(indent=«int», sort_keys=«bool»)) ;; («any»|tojson(indent=«text»))
        («any»|tojson(separators=(',', ':'), ensure_ascii=«bool»)) ;; ('«percent»' % «any»)
        ('«percent»«percent»' % («number», «number»)) ;; ('«percent»'|format(«number»))
        ('%(b)s«percent»' % «dict») ;; ('%(k)r'|format(k=«any»))
        '«field»«field»'.format(«any», k=«number») ;; '{:«spec»}'.format(«number»)
        '{:«spec»}'.format(«text») ;; '{}{}'.format(*«list»)
    """,
    "int": """
        («any»|length) ;; («list»|count) ;; «text».«search»(«text»)
        «text».«search»(«text», «int») ;; «text».«search»(«text», «bound», «bound»)
        «list».count(«any») ;; «list».index(«number») ;; («int» + «int») ;; («int» // «int»)
        («int» % «int») ;; («text»|int(-1) % 20) ;; (-«int»)
    """,
    "number": """
        («number» «operator» «number») ;; («number» «operator» «number» «operator» «number»)
        («number» ** «small») ;; (-«number»|abs) ;; (+«number») ;; («any»|int) ;; («any»|float)
        («text»|float(«any»)) ;; («number»|round) ;; («number»|round(«int», «rounding»))
        («list»|sum) ;; («list»|sum(attribute='a', start=«int»))
    """,
    "list": """
        [«any», «any»] ;; («any», «any») ;; [«number», «number», «number»]
        [«text», «text», «text»] ;; («list» + «list») ;; («list» * «small») ;; «list»«slice»
        («any»|list) ;; («generator»|list) ;; («generator»|list) ;; («generator»|list)
        «text».«split»() ;; «text».«split»(«text») ;; «text».«split»(«text», «int»)
        «text».«split»(maxsplit=«int») ;; «text».splitlines(«bool») ;; «text».partition(«text»)
        «text».rpartition(«text») ;; «dict».«view»() ;; range(«int») ;; range(«int», «int», «int»)
        («list»|sort) ;; («list»|sort(«bool», «bool», «attribute»))
        («list»|groupby(«attribute», «bound», «bool»)) ;; (rows|groupby('b'))[0].list
        («dict»|dictsort) ;; («dict»|dictsort(«bool», by='value', reverse=«bool»))
    """,
    "generator": """
        («list»|«select») ;; («list»|«select»('«test»'))
        («list»|«select»('«comparison_test»', «any»)) ;; («list»|«select»attr(«attribute»))
        («list»|«select»attr(«attribute», '==', «number»)) ;; («list»|map('«text_filter»'))
        («list»|map(attribute=«attribute», default=«any»)) ;; («list»|map('default', «any», true))
        («list»|unique) ;; («list»|unique(«bool», «attribute»)) ;; («list»|batch(«small», «bound»))
        («generator»|batch(2)) ;; («list»|slice(«small», «bound»)) ;; («any»|reverse)
        («dict»|items) ;; («generator»|reverse) ;; («generator»|«select»('«test»'))
    """,
    "dict": """
        {«variable»: «any»} ;; {«number»: «any»} ;; {«text»: «any», «text»: «any»}
        dict(«dict», b=«any») ;; dict(«list»)
        dict(z=«any», **«dict») ;; «dict».copy()
    """,
    "bool": """
        («any» «comparison» «any») ;; («number» «comparison» «number» «comparison» «number»)
        («text» «comparison» «text») ;; («list» «comparison» «list») ;; («any» in «list»)
        («any» not in «dict») ;; («any» in «generator») ;; («any» is «test»)
        («any» is not «test») ;; («generator» is «test») ;; («any» is «comparison_test» «any»)
        («any» is sameas false) ;; (not «any») ;; «text».«is»()
        «text».«affix»(«text», «bound», «bound») ;; «text».«affix»((«text», «text»))
        «text».«affix»(«text») ;; («any».«name» is «test») ;; («any»['«name»'] is «test»)
    """,
    "any": """
        «text» ;; «text» ;; «number» ;; «int» ;; «list» ;; «list» ;; «dict» ;; «bool» ;; «bool»
        («any» and «any») ;; («any» or «any») ;; («any» if «any» else «any») ;; («any» if «bool»)
        «any»[«any»] ;; «list»[«int»] ;; «list».0 ;; «dict».b ;; «dict».get(«any»)
        «dict».get(«text», «any») ;; («any»|default(«any»)) ;; («any»|d(«any», «bool»))
        («any»|«pick») ;; («list»|«pick») ;; («generator»|«pick»)
        («list»|max(«bool», «attribute»)) ;; («any» «loose» «any»)
        (not «number» «loose» -«number»|abs «loose» «any» is number)
    """,
    "statement": """
        «statement»«statement» ;; «statement»«statement»«statement» ;; {{ «any» }}
        {% if «condition» %}«statement»{% endif %}
        {% if «condition» %}«statement»«otherwise»{% endif %}
        {% for x in «items» %}«pass»{% endfor %}
        {% for x in «items» %}«pass»{% else %}«statement»{% endfor %}
        {% for x in «items» if «condition» %}«pass»«pass»{% endfor %}
        {% for x, y in [[1, 2], 'ab', (3, 4)] if «condition» %}«pass»{% endfor %}
        {% for x in [[1, [2]], 3] recursive %}«pass»{{ loop(x) if x is iterable }}{% endfor %}
        {% set «variable» = «variable» ~ «int» %} ;; {% set x, ns.b = «list» %}
        {% set g = «generator» %} ;; {% set «variable» %}«statement»{% endset %}
        {% set «variable» | upper | length %}«statement»{% endset %}
        {% filter replace('a', «variable») %}«statement»{% endfilter %} ;; {{ g|first }}
        {% with x = «variable», n = x %}«statement»{% endwith %}
        {% generation %}«statement»{% endgeneration %}
        «macro»«statement»{{ m(«arguments») }}
        «callee»{% call(«parameters») c() %}«statement»{% endcall %}
    """,
    "otherwise": "{% elif «condition» %}«statement»{% else %}«statement» ;; {% else %}«statement»",
    "macro": "{% macro m(«parameters») %}«statement»«implicit»{% endmacro %}",
    "pass": """
        «statement» ;; «pass»«pass» ;; «pass»«statement»«pass»
        {% if «condition» %}{% break %}{% endif %} ;; {% if «condition» %}{% continue %}{% endif %}
        {% set y %}«pass»{% endset %}{{ y }} ;; {{ loop.cycle('a', 'b') }}
        {{ loop.changed(x is string) }} ;; {{ loop['«progress»'] }}
        {% set outer = loop %}{% for y in 'ab' %}{{ outer.index }}«pass»{% endfor %}
    """,
}

WORDS = {
    "slice": "[«bound»:«bound»] ;; [«int»:] ;; [:«int»] ;; [::«int»] ;; [«bound»:«bound»:«int»]",
    "bound": "«int» ;; «int» ;; «int» ;; none ;; 99 ;; -99",
    "small": "0 ;; 1 ;; 2 ;; 3 ;; -1 ;; 0.5",
    "case": "lower ;; upper ;; title ;; capitalize",
    "strip": "strip ;; lstrip ;; rstrip",
    "split": "split ;; rsplit",
    "justify": "center ;; ljust ;; rjust",
    "search": "find ;; rfind ;; index ;; rindex ;; count",
    "affix": "startswith ;; endswith",
    "is": "islower ;; isupper ;; isdigit ;; isdecimal ;; isalpha ;; isalnum ;; isspace ;; isascii",
    "view": "keys ;; values ;; items",
    "select": "select ;; reject",
    "pick": "first ;; last ;; min ;; max",
    "rounding": "'common' ;; 'ceil' ;; 'floor'",
    "operator": "+ ;; - ;; * ;; / ;; // ;; %",
    "loose": "+ ;; - ;; / ;; % ;; ~ ;; and ;; or ;; == ;; < ;; in",
    "comparison": "== ;; == ;; != ;; < ;; <= ;; > ;; >=",
    "comparison_test": "eq ;; equalto ;; ne ;; lt ;; le ;; gt ;; ge ;; in ;; divisibleby",
    "attribute": "'a' ;; 'b' ;; 'c' ;; 'role' ;; 0 ;; '1' ;; 'a,b' ;; 'content.0' ;; none",
    "name": """
        items ;; pop ;; get ;; b ;; count ;; copy ;; title ;; append ;; type ;; __class__ ;; _x
    """,
    "text_filter": """
        string ;; lower ;; upper ;; title ;; capitalize ;; trim ;; safe ;; escape ;; forceescape
        tojson
    """,
    "test": """
        defined ;; undefined ;; none ;; boolean ;; true ;; false ;; integer ;; float ;; number
        string ;; escaped ;; mapping ;; sequence ;; iterable ;; callable ;; odd ;; even ;; lower
        upper
    """,
    "percent": """
        %s ;; %r ;; %d ;; %5s ;; %-4.2s| ;; %03d ;; %+.3i ;; % d ;; %x ;; %-05X ;; %o ;; %f ;; %.0f
        %+08.2f ;; %.2e ;; %e ;; %%%s ;; é ;; %
    """,
    "field": "{} ;; {0} ;; {k} ;; {!r} ;; {k!s:>9} ;; {{é}} ;; {1} ;; }",
    "spec": "6 ;; *^7 ;; <<5 ;; >4 ;; .2 ;; d ;; +05d ;; x ;; .1f ;; 08.3f ;; .0e ;; s",
    "variable": "x ;; x ;; y ;; n ;; n",
    "condition": "«variable» ;; not «variable» ;; ns.a < 2 ;; ns.a is odd ;; x != 1 ;; «bool»",
    "items": "[1, 2, 3] ;; range(4) ;; [] ;; 'aé' ;; g ;; g ;; d ;; «list» ;; «generator»",
    "progress": """
        index ;; index0 ;; revindex ;; revindex0 ;; length ;; first ;; last ;; last ;; previtem
        nextitem ;; depth ;; depth0 ;; other
    """,
    "callee": "{% macro c() %}{{ caller(«arguments») }}{% endmacro %}",
    "parameters": "x ;; x, y=n ;; x=y, y=7 ;; n=n, x=1 ;; y, x ;; loop",
    "arguments": "«int» ;; «variable» ;; 1, 2 ;; x=«int» ;; 1, y=«variable» ;; *[] ;; 1, 2, z=3",
    "implicit": ". ;; . ;; {{ x }}{{ y }} ;; {{ varargs }}{{ kwargs }} ;; {{ caller is defined }}",
}

SPACES = ["", "", " ", "\n", "\n  ", " \n\t", "\r\n", "\r", "a ", "\n\n", "\x1c", "\u3000", "{ "]
PRELUDE = "{% set ns = namespace(a=0) %}{% set g = [1, 2, 3, 4]|select %}"
RULE = re.compile("«(\\w+)»")


def forms(rules: dict[str, str]) -> dict[str, list[str]]:
    return {name: re.split(r" ;; |\n +", text.strip()) for name, text in rules.items()}


class Grammar:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.leaves = forms(BRANCHES) | forms(LEAVES) | forms(WORDS)
        self.branches = forms(WORDS) | forms(BRANCHES)

    def template(self) -> str:
        roll = self.rng.random()
        if roll < 0.6:
            # In a list, a string shows its type and its ends.
            rule = self.rng.choice(["text", "text", "int", "number", "list", "bool", "any"])
            return "{{ [" + self.expand(rule, self.rng.randint(1, 3)) + "] }}"
        if roll < 0.85:
            return PRELUDE + self.expand("statement", 3) + self.expand("statement", 1)
        if roll < 0.95:
            return self.spaced()
        return self.damaged(self.template())

    def expand(self, rule: str, depth: int) -> str:
        form = self.rng.choice((self.branches if depth > 0 else self.leaves)[rule])
        return RULE.sub(lambda match: self.fill(match[1], depth - 1), form)

    def fill(self, rule: str, depth: int) -> str:
        if rule in ("text", "list", "dict", "bool") and self.rng.random() < 0.04:
            rule = "any"
        elif rule == "int" and self.rng.random() < 0.04:
            # Not any value: a huge count would exhaust Python's memory.
            return self.rng.choice(["none", "nothing", "1.0", "'1'", "[]"])
        return self.expand(rule, depth if self.rng.random() < 0.7 else 0)

    def spaced(self) -> str:
        """Tags, with each kind of white space and each sign that controls it."""
        pairs = [["% if 1 %", "% endif %"], ["% raw %", "% endraw %"], ["# c #", "{ 'v' }"]]
        text = self.rng.choice(SPACES)
        for tag in self.rng.choice(pairs) + self.rng.choice(pairs):
            opening, closing = self.rng.choices(["", "-", "+"], [6, 2, 1], k=2)
            text += "{" + tag[0] + opening + tag[1:-1] + closing + tag[-1] + "}"
            text += "".join(self.rng.choices(SPACES, k=2))
        return text

    def damaged(self, template: str) -> str:
        """With one slip of the hand."""
        at = self.rng.randrange(len(template))
        slip = self.rng.choice(["", "", "", " ", ",", ".", ":", "-", "=", "'", "\\", "_", " if "])
        return template[:at] + slip + template[at + self.rng.randint(0, 1) :]
